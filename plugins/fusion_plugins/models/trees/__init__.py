"""Decision trees and their ensembles."""
