"""Habitats: the clusters of a cohort's voxels across co-registered channels."""
