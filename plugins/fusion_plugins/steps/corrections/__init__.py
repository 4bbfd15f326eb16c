"""Steps that correct the stored images, before a modality or resampling changes them."""
