"""Several shimmed processes on one GPU, and the command that steers them."""
