"""What every layer uses: errors, limits, kernels, threads, sums and safe files."""
