"""Pretrained networks in Keras. `weights` and `pictures` import no backend; the others do."""
