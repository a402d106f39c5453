-- Fails, naming the key, if one of a queue's keys has the wrong type.
--include queue
check_types()
return {}
