import sys

import dueq

try:
    print(dueq.Client().schedule("k", "x" * int(sys.argv[2]), queue=sys.argv[1], delay=3600).status)
except dueq.Failure as error:
    print(type(error).__name__)
