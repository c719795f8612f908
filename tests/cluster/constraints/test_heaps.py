import heapq

import numpy as np

from maxmargin.cluster.constraints.heaps import Heaps, meld, remove


def test_heaps_that_share_arrays_have_the_tops_that_heapq_gives():
    rng, (keys, links) = np.random.default_rng(0), Heaps.of(60)
    tops, lists, homes = [-1] * 3, [[], [], []], {}
    for entry, heap, takes_top in rng.integers([60, 3, 3], size=(3000, 3)).tolist():
        entry = tops[heap] if takes_top == 0 and lists[heap] else entry
        if entry in homes:
            heap = homes.pop(entry)
            tops[heap] = remove(keys, links, tops[heap], entry)
            lists[heap].remove((keys[entry], entry))
            heapq.heapify(lists[heap])
        else:
            keys[entry], homes[entry] = rng.integers(10), heap
            tops[heap] = meld(keys, links, tops[heap], entry)
            heapq.heappush(lists[heap], (keys[entry], entry))
        assert tops == [each[0][1] if each else -1 for each in lists]
