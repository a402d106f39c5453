-- Makes a write for replicas to confirm, for a call whose earlier attempt did all the work.
require('guard').touch()
return REPLY{}
