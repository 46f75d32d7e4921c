"""From what users pass to a `Matrix`, targets and weights. All validation is here."""
