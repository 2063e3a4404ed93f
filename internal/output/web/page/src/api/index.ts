// The types of the JSON that the routes in docs/web.md return. They have only the fields that the page uses.

export type * from "./common";
export type * from "./compare";
export type * from "./events";
export type * from "./hosts";
export type * from "./runs";
export type * from "./story";
