"""Reports on studies and runs: their content, and its forms."""
