"""Score a method's picks against the truth."""

from chomp.localisation.scores import aurc, hits, published_aurc
from chomp.studies.trial import Record, Trial


def score(trial: Trial) -> Record:
    """Return the metrics, leaving out those that an empty field or list does not have."""
    truth = trial.inputs["truth"]
    true, found = truth["locations"], trial.inputs["picks"]["locations"]
    field_shape = tuple(truth["field_shape"].tolist())
    is_found = hits(found, true)
    n_hits = int(is_found.sum())
    record = {"n_found": len(found), "is_found": is_found}
    if len(true):
        record["aurc"] = aurc(true, found, field_shape)
        record["published_aurc"] = published_aurc(true, found, field_shape)
        record["recall"] = n_hits / len(true)
    if len(found):
        record["precision"] = n_hits / len(found)
    return record
