"""Long kernels cut into pieces, and programs confined to a share of the multiprocessors."""
