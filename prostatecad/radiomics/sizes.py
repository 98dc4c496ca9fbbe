"""Kernels for the four matrices of grey level against a size: of a run, a zone, its distance, or a dependence.

Each is held as a list of items with a rank and a size, and all share one set of formulas. See patch.py for terms.
"""

import numpy as np

from prostatecad.compiled import fast
from prostatecad.radiomics.intensity import count_log_count, entropy


@fast
def add_size_features(
    items: np.ndarray,
    count: int,
    voxels: int,
    grey: np.ndarray,
    ranks: int,
    joint: np.ndarray,
    tally: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the 17 features of `count` items to `out`. `voxels` is the most items that there could have been."""
    item_ranks, sizes, keys = items[0], items[1], items[2]
    by_rank, by_size, columns = tally[0], tally[1], tally[2]
    stride, used = np.uint32(ranks + 1), np.uint32(0)
    small = large = low = high = small_low = small_high = large_low = large_high = level_sum = size_sum = 0.0
    for item in range(count):
        rank, size = item_ranks[item], sizes[item]
        # Zones can be huge but take few different sizes, so each size gets a column when it is first seen.
        fresh = np.uint32(columns[size] == 0)
        used = np.uint32(used + fresh)
        columns[size] += used * fresh
        keys[item] = columns[size] * stride + rank
        joint[keys[item]] += 1
        by_rank[rank] += 1
        by_size[size] += 1
        i, j = float(grey[rank]), float(size)
        i2, j2 = i * i, j * j
        over_both = 1 / (i2 * j2)
        over_i2, over_j2 = over_both * j2, over_both * i2
        small += over_j2
        large += j2
        low += over_i2
        high += i2
        small_low += over_both
        small_high += i2 * over_j2
        large_low += j2 * over_i2
        large_high += i2 * j2
        level_sum += i
        size_sum += j
    rank_squares = size_squares = squares = np.uint64(0)
    logs = 0.0
    for item in range(count):
        rank, size, cell = item_ranks[item], sizes[item], joint[keys[item]]
        rank_squares += by_rank[rank] * by_rank[rank]
        size_squares += by_size[size] * by_size[size]
        squares += cell * cell
        logs += count_log_count(np.uint64(cell))
        by_rank[rank] = by_size[size] = columns[size] = joint[keys[item]] = 0
    each = 1 / count
    values = (
        small * each,
        large * each,
        low * each,
        high * each,
        small_low * each,
        small_high * each,
        large_low * each,
        large_high * each,
        rank_squares * each,
        rank_squares * each * each,
        size_squares * each,
        size_squares * each * each,
        count / voxels,
        max(high * count - level_sum * level_sum, 0.0) * each * each,
        max(large * count - size_sum * size_sum, 0.0) * each * each,
        entropy(count, logs),
        squares * each * each,
    )
    for index in range(len(values)):
        out[index] += values[index]


@fast
def list_runs(cells: np.ndarray, spots: np.ndarray, steps: np.ndarray, marks: np.ndarray, items: np.ndarray) -> int:
    """List the runs along each step, and return their number."""
    item_ranks, sizes = items[0], items[1]
    count = np.uint64(0)
    for direction in range(len(steps)):
        step = steps[direction]
        for index in range(len(spots)):
            spot = spots[index]
            rank = cells[spot]
            length = marks[spot - step] * np.uint32(cells[spot - step] == rank) + np.uint32(1)
            marks[spot] = length
            item_ranks[count], sizes[count] = rank, length
            count += np.uint64(cells[spot + step] != rank)
    return int(np.int64(count))


@fast
def shares_a_line(cells: np.ndarray, spots: np.ndarray, shape: np.ndarray, move: np.ndarray) -> bool:
    """Whether two voxels lie on one line along `move`. pyradiomics leaves out the runs of other directions."""
    step = (move[0] * shape[1] + move[1]) * shape[2] + move[2]
    for index in range(len(spots)):
        if cells[spots[index] + step]:
            return True
    for index in range(len(spots)):
        spot = np.int64(spots[index])
        k, j, i = spot // (shape[1] * shape[2]), spot // shape[2] % shape[1], spot % shape[2]
        while 0 < k < shape[0] - 1 and 0 < j < shape[1] - 1 and 0 < i < shape[2] - 1:
            k, j, i, spot = k + move[0], j + move[1], i + move[2], spot + step
            if cells[spot]:
                return True
    return False


@fast
def list_zones(
    cells: np.ndarray, spots: np.ndarray, steps: np.ndarray, depths: np.ndarray, marks: np.ndarray, items: np.ndarray
) -> int:
    """List the connected zones, and return their number. `items[3]` gets the least depth of each."""
    item_ranks, sizes, queue, least_depths = items[0], items[1], items[2], items[3]
    for index in range(len(spots)):
        marks[spots[index]] = cells[spots[index]]
    count = 0
    for index in range(len(spots)):
        rank = marks[spots[index]]
        if rank == 0:
            continue
        queue[0], marks[spots[index]] = spots[index], 0
        done, found, depth = np.uint64(0), np.uint64(1), depths[spots[index]]
        while done < found:
            spot = queue[done]
            done += np.uint64(1)
            depth = min(depth, depths[spot])
            for direction in range(len(steps)):
                for other in (spot + steps[direction], spot - steps[direction]):
                    joins = marks[other] == rank
                    queue[found] = other
                    marks[other] *= np.uint32(not joins)
                    found += np.uint64(joins)
        item_ranks[count], sizes[count], least_depths[count] = rank, found, depth
        count += 1
    return count


@fast
def list_dependences(
    cells: np.ndarray, spots: np.ndarray, steps: np.ndarray, grey: np.ndarray, coarseness: int, items: np.ndarray
) -> None:
    """List each voxel, with one more than the number of its neighbours within `coarseness` levels."""
    for index in range(len(spots)):
        spot = spots[index]
        level, size = np.int64(grey[cells[spot]]), 1
        for direction in range(len(steps)):
            for rank in (cells[spot + steps[direction]], cells[spot - steps[direction]]):
                size += (rank > 0) & (abs(grey[rank] - level) <= coarseness)
        items[0, index], items[1, index] = cells[spot], size
