"""Graph algorithms, none of them recursive. A graph maps each node to those that come before it."""

import heapq
from collections.abc import Collection, Mapping

Graph = Mapping[str, Collection[str]]


def reverse(graph: Graph) -> dict[str, list[str]]:
    after: dict[str, list[str]] = {node: [] for node in graph}
    for node, earlier in graph.items():
        for other in earlier:
            after[other].append(node)
    return after


def topological(graph: Graph) -> list[str]:
    """The graph's own order wherever its edges allow. Nodes in or behind a cycle are left out."""
    nodes, after = list(graph), reverse(graph)
    place = {node: index for index, node in enumerate(nodes)}
    waiting = {node: len(earlier) for node, earlier in graph.items()}
    ready = [place[node] for node in nodes if not waiting[node]]
    order = []
    while ready:
        order.append(nodes[heapq.heappop(ready)])
        for node in after[order[-1]]:
            waiting[node] -= 1
            if not waiting[node]:
                heapq.heappush(ready, place[node])
    return order


def cycle(graph: Graph) -> list[str]:
    """The nodes of one cycle, each waiting for the next, or none."""
    stuck = graph.keys() - set(topological(graph))
    node = next((node for node in graph if node in stuck), None)
    path: dict[str, int] = {}
    while node is not None and node not in path:
        path[node] = len(path)
        node = next(other for other in graph[node] if other in stuck)
    return [] if node is None else list(path)[path[node] :]


def reach(graph: Graph, start: str, seen: set[str]) -> list[str]:
    """What `start` leads to and is not yet `seen`, deepest first, ending with `start`."""
    if start in seen:
        return []
    seen.add(start)
    found, stack = [], [(start, iter(graph[start]))]
    while stack:
        node = next((other for other in stack[-1][1] if other not in seen), None)
        if node is None:
            found.append(stack.pop()[0])
        else:
            seen.add(node)
            stack.append((node, iter(graph[node])))
    return found


def components(graph: Graph) -> dict[str, str]:
    """For each node, one that stands for all that share a cycle with it (Kosaraju)."""
    seen: set[str] = set()
    finished = [node for start in graph for node in reach(graph, start, seen)]
    after, seen = reverse(graph), set()
    return {node: root for root in reversed(finished) for node in reach(after, root, seen)}


def ancestors(graph: Graph) -> list[int]:
    """For each node of a graph in topological order, all that come before it: one bit for each place."""
    place = {node: index for index, node in enumerate(graph)}
    found = [0] * len(graph)
    for node, earlier in enumerate(graph.values()):
        for other in earlier:
            found[node] |= found[place[other]] | 1 << place[other]
    return found


def width(graph: Graph, most: int) -> int:
    """The most nodes of which none waits for another, up to `most`: the fewest covering chains (Dilworth)."""
    before, ends = ancestors(graph), 0
    successor: dict[int, int] = {}
    for node in range(len(graph)):
        ends = ends & ~_join_chain(node, before, successor, ends) | 1 << node
        if ends.bit_count() >= most:
            break
    return ends.bit_count()


def _join_chain(node: int, ancestors: list[int], successor: dict[int, int], ends: int) -> int:
    """Link `node` behind an ancestor, moving others to make room. Returns the chain end used up, or 0."""
    queue, seen = [node], 0
    displaced: dict[int, tuple[int, int]] = {}
    for each in queue:
        if free := ancestors[each] & ends:
            end = free.bit_length() - 1
            successor[end] = each
            while each != node:
                link, each = displaced[each]
                successor[link] = each
            return 1 << end
        fresh, seen = ancestors[each] & ~seen, seen | ancestors[each]
        while fresh:
            link = fresh.bit_length() - 1
            fresh ^= 1 << link
            displaced[successor[link]] = link, each
            queue.append(successor[link])
    return 0
