"""LWPLS as a good engineer would write it on ikpls."""

import numpy as np
from ikpls.numpy import PLS


class TunedIkpls:
    """One algorithm-1 fit a query, on rows centred and scaled by sqrt(w) in a reused buffer.

    The centring, scaling and copying of ikpls are off, and distances come from one matrix product.
    """

    def __init__(self, spectra, references, components, phi):
        self.mean = spectra.mean(axis=0)
        self.spectra, self.references = spectra - self.mean, references
        self.lengths = np.einsum("ij,ij->i", self.spectra, self.spectra)
        self.components, self.phi = components, phi
        self.buffer = np.empty_like(self.spectra)
        self.pls = PLS(algorithm=1, center_X=False, center_Y=False, scale_X=False, scale_Y=False, copy=False)

    def predict(self, spectrum):
        query = spectrum - self.mean
        distances = np.sqrt(np.maximum(self.lengths - 2 * (self.spectra @ query) + query @ query, 0))
        weights = np.exp(-(distances - distances.min()) / (self.phi * distances.std(ddof=1)))
        weights /= weights.sum()
        centre, level, roots = weights @ self.spectra, weights @ self.references, np.sqrt(weights)[:, None]
        np.subtract(self.spectra, centre, out=self.buffer)
        self.buffer *= roots
        self.pls.fit(self.buffer, (self.references - level)[:, None] * roots, self.components)
        return level + self.pls.predict((query - centre)[None], self.components).item()
