"""From what users pass to a `Storage`, targets and weights. All validation is here."""
