"""The report's account of a search."""

import math

from assayd_trainer.auto.blend import PROPOSALS
from assayd_trainer.auto.candidates import Candidate
from assayd_trainer.auto.nested import Outcome
from assayd_trainer.chains import describe
from assayd_trainer.recipe import settings_of
from assayd_trainer.report import Html, heading, paragraph, section, table, verdict


def _model(candidate: Candidate) -> str:
    settings = settings_of(candidate.method)
    shown = [f"{key} {settings[key]}" for key in ("components", "phi", "hidden") if key in settings]
    return candidate.method.name.upper() + (f" ({', '.join(shown)})" if shown else "")


def reason(outcome: Outcome) -> str:
    """Why the winner won."""
    members, errors, chosen = outcome.winner.members, outcome.errors, outcome.chosen
    winner = f"{_model(members[0])} after {describe(members[0].steps)}"
    if len(members) > 1:
        names = dict.fromkeys(member.method.name.upper() for member in members)
        winner = f"A blend of {len(members)} models ({', '.join(names)})"
    if all(own.method.name == "pls" for own in outcome.candidates):
        return f"{winner} won: it is the plainest of the best PLS models, and no other method was tried."
    if chosen == 0 and errors[0] <= min(errors):
        return f"{winner} won: it is the simplest model, and nothing did better on unseen rows."
    if chosen == 0:
        return (
            f"{winner} won as the simplest model: more complex ones gained only "
            f"{1 - min(errors) / errors[0]:.1%} on unseen rows, which is negligible or within the noise."
        )
    gain = f"its error on unseen rows is {1 - errors[chosen] / errors[0]:.0%} below that of PLS alone"
    if chosen == 1:
        return f"{winner} won as the best single model: {gain}, and blending gained nothing beyond the noise."
    return f"{winner} won: {gain}, and {1 - errors[2] / errors[1]:.0%} below that of the best single model."


def leaderboard(outcome: Outcome) -> Html:
    """One target's section."""
    if math.isnan(outcome.nested):
        method = (
            f"The search ran on a part of the training rows, and {outcome.compared} others compared its "
            "three proposals. The stated RMSECV is at least the winner's error on the rows that had no part "
            "in either."
        )
    else:
        method = (
            f"The whole search was repeated {outcome.searches} times, each without some training rows, which "
            f"it then predicted. That nested error is {outcome.nested:.4g}; the stated RMSECV and the "
            "intervals are scaled up to it where plain cross-validation gives less."
        )
    ranked = sorted(outcome.candidates, key=lambda own: own.error)
    weights = dict(zip(map(id, outcome.winner.members), outcome.winner.weights.tolist(), strict=True))
    hurried = "The time budget cut the search short, so another run may choose otherwise."
    return section(
        f"Automatic search: {outcome.target}",
        verdict(reason(outcome), "good"),
        *[verdict(hurried, "note")] * outcome.cut_short,
        paragraph(method, "Test rows had no part in the search."),
        table(
            ("Proposal", "RMSE on unseen rows", "Behind the best, in standard errors"),
            list(zip(PROPOSALS, outcome.errors, (round(own, 1) for own in outcome.margins), strict=True)),
            marked={outcome.chosen},
        ),
        heading("Leaderboard"),
        table(
            ("Model", "Steps", "RMSE in the search's folds", "Weight"),
            [(_model(own), describe(own.steps), own.error, weights.get(id(own))) for own in ranked],
            "These errors rank the candidates. They were used to choose, so they flatter the leaders.",
            marked={at for at, own in enumerate(ranked) if id(own) in weights},
        ),
    )
