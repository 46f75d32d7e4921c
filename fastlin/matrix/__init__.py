"""The ways in which one block of X can be laid out."""
