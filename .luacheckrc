std = "lua51"
max_line_length = 160
read_globals = {
  "redis", "cjson", "KEYS", "ARGV",
  -- The loader in internal/lua fills these in, and refuses a name under them that is not declared.
  "ARG", "ONLY", "REPLY", "ROW", "KEY", "ALL", "CONTENT", "USUAL", "RARE", "CRON", "GROUP", "TAGS", "META", "OWNER", "LIMIT", "TEXT",
  "RECORD", "TICKET", "SIZE", "STATUS", "FORMAT", "LANE", "FIELD", "CAUSE", "FLAG", "DEBOUNCE", "RANK",
  "HOW", "OP", "STEP", "SAVE", "SIGNAL", "STATE", "TICK", "RECEIPT", "LEFT", "ACK", "FAULT", "OUTCOME", "OUTCOMES",
}
