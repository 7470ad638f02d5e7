"""Power and temperature under a cap, and the limits that set the cap from them."""
