"""The ways in which a block of X is stored, behind one interface: `base.Matrix`."""
