# List prices in US dollars for a million tokens, on each maker's own API.
# The figures are those of Pydantic's genai-prices 0.1.13, which cites the makers'
# pricing pages. docs/models.md describes the format.
date: 2026-10-15
models:
  claude-3-5-haiku: {input: 0.8, output: 4, cache_read: 0.08, cache_write: 1, cache_write_1h: 1.6}
  claude-3-7-sonnet: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75, cache_write_1h: 6}
  claude-fable-5: {input: 10, output: 50, cache_read: 1, cache_write: 12.5, cache_write_1h: 20}
  claude-fable-5-1: {input: 10, output: 50, cache_read: 0.25, cache_write: 12.5, cache_write_1h: 20}
  claude-haiku-4-5: {input: 1, output: 5, cache_read: 0.1, cache_write: 1.25, cache_write_1h: 2}
  claude-haiku-5-5: {input: 0.1, output: 0.5, cache_read: 0.01, cache_write: 0.125, cache_write_1h: 0.2,
    long: {above: 100000, input: 0.5, output: 2.5, cache_read: 0.05, cache_write: 0.625, cache_write_1h: 1}}
  claude-opus-4-0: {input: 15, output: 75, cache_read: 1.5, cache_write: 18.75, cache_write_1h: 30}
  claude-opus-4: {input: 15, output: 75, cache_read: 1.5, cache_write: 18.75, cache_write_1h: 30}
  claude-opus-4-1: {input: 15, output: 75, cache_read: 1.5, cache_write: 18.75, cache_write_1h: 30}
  claude-opus-4-5: {input: 5, output: 25, cache_read: 0.5, cache_write: 6.25, cache_write_1h: 10}
  claude-opus-4-6: {input: 5, output: 25, cache_read: 0.5, cache_write: 6.25, cache_write_1h: 10}
  claude-opus-4-7: {input: 5, output: 25, cache_read: 0.5, cache_write: 6.25, cache_write_1h: 10}
  claude-opus-4-8: {input: 5, output: 25, cache_read: 0.5, cache_write: 6.25, cache_write_1h: 10}
  claude-opus-5: {input: 5, output: 25, cache_read: 0.5, cache_write: 6.25, cache_write_1h: 10}
  claude-opus-5-5: {input: 4, output: 20, cache_read: 0.2, cache_write: 5, cache_write_1h: 8}
  claude-sonnet-4-0: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75, cache_write_1h: 6}
  claude-sonnet-4: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75, cache_write_1h: 6}
  claude-sonnet-4-5: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75, cache_write_1h: 6,
    long: {above: 200000, input: 6, output: 22.5, cache_read: 0.6, cache_write: 7.5, cache_write_1h: 12}}
  claude-sonnet-4-6: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75, cache_write_1h: 6}
  claude-sonnet-5: {input: 2, output: 10, cache_read: 0.2, cache_write: 2.5, cache_write_1h: 4}
  claude-sonnet-5-5: {input: 2, output: 10, cache_read: 0.1, cache_write: 2.5, cache_write_1h: 4}

  codex-mini: {input: 1.5, output: 6, cache_read: 0.375}
  gpt-4.1: {input: 2, output: 8, cache_read: 0.5}
  gpt-4.1-mini: {input: 0.4, output: 1.6, cache_read: 0.1}
  gpt-4.1-nano: {input: 0.1, output: 0.4, cache_read: 0.025}
  gpt-4o: {input: 2.5, output: 10, cache_read: 1.25}
  gpt-4o-2024-05-13: {input: 5, output: 15}
  gpt-4o-mini: {input: 0.15, output: 0.6, cache_read: 0.075}
  gpt-5: {input: 1.25, output: 10, cache_read: 0.125}
  gpt-5-codex: {input: 1.25, output: 10, cache_read: 0.125}
  gpt-5-mini: {input: 0.25, output: 2, cache_read: 0.025}
  gpt-5-nano: {input: 0.05, output: 0.4, cache_read: 0.005}
  gpt-5-pro: {input: 15, output: 120}
  gpt-5.1: {input: 1.25, output: 10, cache_read: 0.125}
  gpt-5.1-codex: {input: 1.25, output: 10, cache_read: 0.125}
  gpt-5.1-codex-max: {input: 1.25, output: 10, cache_read: 0.125}
  gpt-5.1-codex-mini: {input: 0.25, output: 2, cache_read: 0.025}
  gpt-5.2: {input: 1.75, output: 14, cache_read: 0.175}
  gpt-5.2-codex: {input: 1.75, output: 14, cache_read: 0.175}
  gpt-5.2-pro: {input: 21, output: 168}
  gpt-5.3: {input: 1.75, output: 14, cache_read: 0.175}
  gpt-5.3-codex: {input: 1.75, output: 14, cache_read: 0.175}
  gpt-5.4: {input: 2.5, output: 15, cache_read: 0.25,
    long: {above: 272000, input: 5, output: 22.5, cache_read: 0.5}}
  gpt-5.4-mini: {input: 0.75, output: 4.5, cache_read: 0.075}
  gpt-5.4-nano: {input: 0.2, output: 1.25, cache_read: 0.02}
  gpt-5.4-pro: {input: 30, output: 180,
    long: {above: 272000, input: 60, output: 270}}
  gpt-5.5: {input: 5, output: 30, cache_read: 0.5,
    long: {above: 272000, input: 10, output: 45, cache_read: 1}}
  gpt-5.5-codex: {input: 5, output: 30, cache_read: 0.5,
    long: {above: 272000, input: 10, output: 45, cache_read: 1}}
  gpt-5.5-pro: {input: 30, output: 180,
    long: {above: 272000, input: 60, output: 270}}
  gpt-5.6-luna: {input: 0.2, output: 1.2, cache_read: 0.02, cache_write: 0.25,
    long: {above: 272000, input: 0.4, output: 1.8, cache_read: 0.04, cache_write: 0.5}}
  gpt-5.6-sol: {input: 4, output: 20, cache_read: 0.4, cache_write: 5,
    long: {above: 272000, input: 8, output: 30, cache_read: 0.8, cache_write: 10}}
  gpt-5.6-terra: {input: 2, output: 12, cache_read: 0.2, cache_write: 2.5,
    long: {above: 272000, input: 4, output: 18, cache_read: 0.4, cache_write: 5}}
  gpt-6-astra: {input: 10, output: 50, cache_read: 1, cache_write: 12.5,
    long: {above: 272000, input: 20, output: 75, cache_read: 2, cache_write: 25}}
  gpt-6-luna: {input: 0.1, output: 0.5, cache_read: 0.01, cache_write: 0.125,
    long: {above: 272000, input: 0.2, output: 0.75, cache_read: 0.02, cache_write: 0.25}}
  gpt-6-sol: {input: 2, output: 10, cache_read: 0.2, cache_write: 2.5,
    long: {above: 272000, input: 4, output: 15, cache_read: 0.4, cache_write: 5}}
  gpt-6.1-sol: {input: 2, output: 10, cache_read: 0.1, cache_write: 2.5,
    long: {above: 272000, input: 4, output: 15, cache_read: 0.2, cache_write: 5}}
  o3: {input: 2, output: 8, cache_read: 0.5}
  o3-mini: {input: 1.1, output: 4.4, cache_read: 0.55}
  o3-pro: {input: 20, output: 80}
  o4-mini: {input: 1.1, output: 4.4, cache_read: 0.275}

  gemini-2.0-flash: {input: 0.1, output: 0.4, cache_read: 0.025}
  gemini-2.0-flash-lite: {input: 0.075, output: 0.3}
  gemini-2.5-flash: {input: 0.3, output: 2.5, cache_read: 0.03}
  gemini-2.5-flash-lite: {input: 0.1, output: 0.4, cache_read: 0.01}
  gemini-2.5-pro: {input: 1.25, output: 10, cache_read: 0.125,
    long: {above: 200000, input: 2.5, output: 15, cache_read: 0.25}}
  gemini-3-flash-preview: {input: 0.5, output: 3, cache_read: 0.05}
  gemini-3-pro-preview: {input: 2, output: 12, cache_read: 0.2,
    long: {above: 200000, input: 4, output: 18, cache_read: 0.4}}
  gemini-3.1-flash-lite: {input: 0.25, output: 1.5, cache_read: 0.025}
  gemini-3.1-pro-preview: {input: 2, output: 12, cache_read: 0.2,
    long: {above: 200000, input: 4, output: 18, cache_read: 0.4}}
  gemini-3.5-flash: {input: 1.5, output: 9, cache_read: 0.15}
  gemini-3.5-flash-lite: {input: 0.3, output: 2.5, cache_read: 0.03}
  gemini-3.6-flash: {input: 0.75, output: 3.75, cache_read: 0.075}
  gemini-3.7-flash: {input: 0.75, output: 3.75, cache_read: 0.075}
  gemini-3.8-flash: {input: 0.75, output: 3.75, cache_read: 0.075}
  gemini-4-argon: {input: 4, output: 20, cache_read: 0.2}
