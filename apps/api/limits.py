"""The API's address, and its limits. docs/api.md states them."""

PREFIX = "/api/v1/"

#: Of a body, and of a file to import.
MAX_BODY_MB, MAX_FILE_MB = 20, 4_096
#: Of arrays and objects in JSON.
MAX_DEPTH = 100
#: Of a number in JSON. A few characters could otherwise stand for a billion digits.
MAX_EXPONENT = 1_000

#: nginx counts these: calls a second from one address, and open calls from it and from everyone.
RATE, OPEN_EACH, OPEN_IN_ALL = 2_000, 100, 200
#: The calls that the Console works on at once, for one token and for all. The others wait.
RUNNING_EACH, RUNNING_IN_ALL = 5, 8
#: The longest wait, and the longest in a queue that does not move.
WAIT_SECONDS, STALL_SECONDS = 10, 4
