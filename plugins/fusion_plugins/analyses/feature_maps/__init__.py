"""Maps of the leading features on typical samples."""
