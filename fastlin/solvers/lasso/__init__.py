"""L1 penalties, for any loss. `proximal` drives the others."""
