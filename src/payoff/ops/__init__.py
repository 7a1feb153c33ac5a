"""The hot operations. Each has a compiled form for float32 on a CPU and a torch form for the rest."""
