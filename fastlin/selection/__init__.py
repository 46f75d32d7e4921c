"""Tools that judge models and choose between them."""
