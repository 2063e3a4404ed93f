# GitHub Copilot. Its housekeeping is not known.
logins: ["~/.config/github-copilot/{hosts,apps}.json"]
mcp_settings: ["**/.vscode/mcp.json"]
