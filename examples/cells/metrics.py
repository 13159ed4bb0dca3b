"""Scores that give a peer its best chance."""

from chomp.imaging.scores import score_cells


def best_f1(truth, found):
    """F1 with or without suite2p's classifier, whichever is higher."""
    lists = [found["locations"]]
    if "accepted" in found:
        lists.append(found["locations"][found["accepted"]])
    return max(score_cells(truth["locations"], centres).f1 for centres in lists)


def active_f1(truth, found):
    """The same against only the cells that fire, since suite2p looks for activity."""
    if "active" not in truth:
        return None
    kept = {"locations": found["locations"][found["active"]]} if "active" in found else found
    return best_f1({"locations": truth["locations"][truth["active"]]}, kept)
