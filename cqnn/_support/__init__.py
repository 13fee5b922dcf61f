"""What every layer shares: checks on arguments and data, memory, files, threads and progress."""
