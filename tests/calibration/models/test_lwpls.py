import numpy as np
import pytest
from dcekit.just_in_time import LWPLS as DcekitLwpls
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from assayd.calibration.models import local_fit
from assayd.calibration.models.library import Library
from assayd.calibration.models.lwpls import LocalModel, Lwpls
from assayd.calibration.steps.scatter import standard_normal_variate
from assayd.spectra import read_table
from benchmarks.peers import TunedIkpls
from tests.support import shared


def mixtures(rows, channels=60, targets=1, seed=0, noise=1e-3):
    """Spectra of bands that fade in importance, and references that are not linear in them."""
    generator = np.random.default_rng(seed)
    bands = np.random.default_rng(99).normal(size=(25, channels)) * 0.8 ** np.arange(25)[:, None]
    amounts = generator.normal(size=(rows, 25))
    references = np.sin(amounts[:, :targets]) + amounts[:, 3:4] * amounts[:, 1:2] / 4 + amounts[:, 6:7]
    return 5 + amounts @ bands + generator.normal(0, noise, (rows, channels)), references


def by_the_book(spectra, references, query, count, phi, distances=None, priors=1.0):
    """Kim and Kano's steps, with deflation; the prediction after each component."""
    distances = np.linalg.norm(spectra - query, axis=1) if distances is None else distances
    w = priors * np.exp(-(distances - distances.min()) / (phi * distances.std(ddof=1)))
    centre, level = w @ spectra / w.sum(), w @ references / w.sum()
    big_e, big_f, e, path = spectra - centre, references - level, query - centre, []
    for _ in range(count):
        v = np.linalg.svd((big_e.T * w) @ big_f, full_matrices=False)[0][:, 0]
        t = big_e @ v
        p, q, s = (w * t) @ big_e / (w @ t**2), (w * t) @ big_f / (w @ t**2), e @ v
        level = level + q * s
        big_e, big_f, e = big_e - np.outer(t, p), big_f - np.outer(t, q), e - s * p
        path.append(level)
    return np.array(path)


def model(spectra, references, count=6, phi=0.7, rank=None, **more):
    library = Library.of(spectra, rank, "refine" in more)
    return Lwpls(library, references, ((count, count),) * references.shape[1], phi, **more)


def singly(lwpls, queries):
    predict = lwpls.bind()
    return np.vstack([predict(query[None]) for query in queries])


@pytest.mark.parametrize("rows", [64, 548])
def test_exact_model_equals_ikpls_and_dcekit_on_soil(rows):
    table = read_table(shared("data/nirsoil/nirsoil.csv.gz"))
    known = np.isfinite(table.numbers("Ciso"))
    spectra, carbon = standard_normal_variate(table.spectra[known]), table.numbers("Ciso")[known]
    library, references, queries = spectra[:rows], carbon[:rows], spectra[-4:]
    ours = singly(model(library, references[:, None], 15, 0.5), queries)[:, 0]
    ikpls, dcekit = TunedIkpls(library, references, 15, 0.5), DcekitLwpls(15, 0.5)
    dcekit.fit(library, references)
    tolerance = 1e-8 * references.std()
    np.testing.assert_allclose(ours, [ikpls.predict(query) for query in queries], rtol=0, atol=tolerance)
    np.testing.assert_allclose(ours, dcekit.predict(queries), rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("route", "rank", "tolerance"),
    [
        (local_fit.SureRoute, None, 1e-9),
        (local_fit.CovarianceRoute, None, 1e-9),
        (local_fit.BufferRoute, None, 1e-9),
        (local_fit.GramRoute, None, 1e-9),
        (local_fit.CovarianceRoute, 60, 1e-4),
        (local_fit.BufferRoute, 60, 1e-4),
        (local_fit.SingleRoute, 60, 1e-4),
    ],
)
@pytest.mark.parametrize("joint", [False, True])
def test_every_route_gives_the_definition(route, rank, tolerance, joint, monkeypatch):
    monkeypatch.setattr("assayd.calibration.models.lwpls.route_costs", lambda *_: {route: 0})
    if route is not local_fit.SureRoute:
        monkeypatch.setattr(local_fit.SureRoute, "__call__", lambda *_: pytest.fail("the route gave up"))
    (spectra, references), queries = mixtures(2500 if rank else 90, targets=2), mixtures(3, seed=1)[0]
    found = singly(model(spectra, references, rank=rank, joint=joint), queries)
    groups = [references] if joint else np.hsplit(references, 2)
    wanted = [
        np.hstack([by_the_book(spectra, own, query, 6, 0.7)[-1] for own in groups]) for query in queries
    ]
    np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance)


@given(st.integers(12, 80), st.integers(8, 90), st.integers(1, 6), st.floats(0.4, 3), st.integers(0, 99))
def test_one_by_one_and_together_both_give_the_definition(rows, channels, count, phi, seed):
    (spectra, references), queries = mixtures(rows, channels, seed=seed), mixtures(14, channels, seed=100)[0]
    lwpls = model(spectra, references, count, phi)
    wanted = np.array([by_the_book(spectra, references, query, count, phi) for query in queries])
    np.testing.assert_allclose(LocalModel(lwpls).path(queries), wanted, rtol=0, atol=1e-8)
    np.testing.assert_allclose(singly(lwpls, queries[:3]), wanted[:3, -1], rtol=0, atol=1e-8)


@pytest.mark.parametrize("batch", [1, 15])
def test_neighbours_score_distance_priors_and_averaging_combine(batch):
    (spectra, references), queries = mixtures(100), mixtures(batch, seed=1)[0]
    projection, priors = np.random.default_rng(0).normal(size=(60, 4)), np.linspace(0.1, 1, 100)
    lwpls = model(spectra, references, neighbors=40, projection=projection, priors=priors)
    lwpls = replace(lwpls, components=((3, 6),), positions=(spectra - lwpls.library.mean) @ projection)
    for query, found in zip(queries, lwpls.bind()(queries), strict=True):
        distances = np.linalg.norm((spectra - query) @ projection, axis=1)
        near = distances.argsort()[:40]
        path = by_the_book(spectra[near], references[near], query, 6, 0.7, distances[near], priors[near])
        assert found == pytest.approx(path[2:].mean(axis=0), abs=1e-9)


@pytest.mark.parametrize(("rank", "tolerance"), [(None, 1e-9), (30, 1e-4)])
@pytest.mark.parametrize("factor", [1e-6, 1e-30, 1e9])
def test_the_size_of_the_numbers_does_not_matter(factor, rank, tolerance):
    (spectra, references), queries = mixtures(80), mixtures(4, seed=1)[0]
    scaled = singly(model(spectra * factor, references * factor, rank=rank), queries * factor) / factor
    np.testing.assert_allclose(scaled, singly(model(spectra, references, rank=rank), queries), atol=tolerance)


@pytest.mark.parametrize("frugal", [False, True])
def test_the_dual_form_is_the_same_with_and_without_scipy(frugal, monkeypatch):
    monkeypatch.setattr("assayd.blas._frugal", frugal)
    (spectra, references), query = mixtures(200, 300), mixtures(1, 300, seed=1)[0][0]
    found = singly(model(spectra, references), [query])[0]
    assert found == pytest.approx(by_the_book(spectra, references, query, 6, 0.7)[-1], abs=1e-9)


def test_a_far_query_still_gets_a_local_model():
    spectra, references = mixtures(80)
    query = spectra[0] + 1e4 * np.random.default_rng(0).normal(size=60)
    found = singly(model(spectra, references), [query])[0]
    assert found == pytest.approx(by_the_book(spectra, references, query, 6, 0.7)[-1], rel=1e-7)
    assert found != pytest.approx(by_the_book(spectra, references, query, 6, 1e9)[-1], rel=1e-2)


@pytest.mark.parametrize("channels", [30, 300])
def test_duplicate_rows_and_a_query_equal_to_a_row(channels):
    spectra, references = (np.vstack([part, part[:20]]) for part in mixtures(60, channels))
    wanted = [by_the_book(spectra, references, query, 6, 0.7)[-1] for query in spectra[18:22]]
    np.testing.assert_allclose(singly(model(spectra, references), spectra[18:22]), wanted, atol=1e-9)


def test_rows_that_are_equally_far_weigh_the_same():
    spectra, references = np.vstack([np.eye(4), -np.eye(4)]), np.arange(8.0)[:, None]
    assert singly(model(spectra, references, 2), np.zeros((1, 4))).item() == pytest.approx(3.5)


@pytest.mark.parametrize("rank", [None, 30])
def test_weights_so_narrow_that_the_rank_runs_out_give_the_nearest_rows_value(rank):
    spectra, references = mixtures(50)
    lwpls = model(spectra, references, 10, phi=1e-3, rank=rank)
    np.testing.assert_allclose(lwpls.bind()(spectra[:14] + 1e-4), references[:14], atol=1e-3)


def test_one_nan_spoils_no_other_row():
    (spectra, references), queries = mixtures(50), mixtures(14, seed=1)[0]
    predict = model(spectra, references).bind()
    clean = predict(queries)
    queries[3, 7] = np.nan
    with np.errstate(all="ignore"):
        for found in (predict(queries), predict(queries[:5])):
            assert np.isnan(found[3]).all()
            np.testing.assert_allclose(np.delete(found, 3), np.delete(clean[: len(found)], 3), atol=1e-10)


@pytest.mark.parametrize("more", [{}, {"neighbors": 150}, {"joint": True}])
def test_refining_restores_what_the_dropped_axes_held(more):
    (spectra, references), queries = mixtures(400, targets=2, noise=0.02), mixtures(8, seed=1, noise=0.02)[0]
    exact = singly(model(spectra, references, **more), queries)
    rough = singly(model(spectra, references, rank=20, **more), queries)
    refined = singly(model(spectra, references, rank=20, refine=0.0, **more), queries)
    assert np.abs(refined - exact).max() < np.abs(rough - exact).max() / 20


def test_only_doubtful_fits_are_refined():
    (spectra, references), queries = mixtures(400, noise=0.02), mixtures(9, seed=1, noise=0.02)[0]
    rough, doubts = LocalModel(model(spectra, references, rank=20, refine=np.inf)).rough(queries)
    mixed = singly(model(spectra, references, rank=20, refine=1.001 * float(np.median(doubts))), queries)
    assert (np.abs(mixed - rough)[:, 0] > 1e-7).tolist() == (doubts > np.median(doubts)).tolist()
