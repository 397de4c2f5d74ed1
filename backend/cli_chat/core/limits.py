"""The sizes past which input is refused. docs/limits.md lists them for users."""

MESSAGE_CHARACTERS = 100_000
REPLY_CHARACTERS = 1_000_000
PAGE_BYTES = 5_000_000
LINE_BYTES = 10_000_000
SETTINGS_FILE_BYTES = 1_000_000
NESTING_DEPTH = 100
