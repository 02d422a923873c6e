// A graph with skewed degrees that takes batches of edge insertions and deletions. After each
// batch, every vertex's neighbours are sorted and side by side, ready for a query.
#pragma once

#include <new>

#include "edge_stream.hpp"
#include "rows.hpp"

namespace workloads {

using vertex = std::uint32_t;

struct batch_view {
  const update* updates;
  std::size_t count;
};

struct graph_input {
  std::size_t vertices;
  std::vector<buffer<update>> memory;
  std::vector<batch_view> batches;
};

// The first index from `low` up to `high` that is not `before` the one sought.
template <class Before>
LANEMALLOC_HOST_DEVICE std::size_t bisect(std::size_t low, std::size_t high, Before before) {
  while (low < high) {
    const std::size_t middle = low + (high - low) / 2;
    if (before(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

struct tally {
  std::size_t kept;
  std::size_t added;
};

// Closes the gaps that deletions leave, and counts the insertions that are new.
LANEMALLOC_HOST_DEVICE inline tally delete_edges(vertex* old, std::size_t degree,
                                                 const update* first, const update* last) {
  std::size_t read = 0;
  std::size_t kept = 0;
  std::size_t added = 0;
  for (const update* next = first; next != last; ++next) {
    const update change = *next;
    for (; read < degree && old[read] < change.target(); ++read, ++kept) {
      if (kept != read) old[kept] = old[read];
    }
    const bool is_there = read < degree && old[read] == change.target();
    if (change.inserts() && !is_there) ++added;
    if (!change.inserts() && is_there) ++read;
  }
  if (kept == read) kept = read = degree;
  while (read < degree) old[kept++] = old[read++];
  return {kept, added};
}

// Applies one vertex's updates in place: a pass forward deletes, and a pass backward inserts.
template <class List>
LANEMALLOC_HOST_DEVICE bool merge_updates(List& list, const update* first, const update* last) {
  auto [kept, added] = delete_edges(list.data(), list.size(), first, last);
  if (!list.resize(kept + added)) return false;
  vertex* const merged = list.data();
  for (const update* next = last; added != 0;) {
    const update change = *--next;
    if (!change.inserts()) continue;
    for (; kept != 0 && merged[kept - 1] > change.target(); --kept) {
      merged[kept - 1 + added] = merged[kept - 1];
    }
    if (kept == 0 || merged[kept - 1] != change.target()) merged[kept + --added] = change.target();
  }
  return true;
}

// With a heap: each vertex has a vector, and a batch touches only the vertices that it names.
template <class Heap>
void update_vectors(const machine& where, const graph_input& input, trial& attempt, Heap heap) {
  using list = lanemalloc::vector<vertex, Heap>;
  buffer<list> owner(nullptr, nullptr);
  attempt.time([&] { owner = where.allocate<list>(input.vertices); });
  list* const lists = owner.get();
  const trial::shortage out_of_memory = attempt.out_of_memory();

  attempt.time([&] {
    where.for_each(input.vertices,
                   [=] LANEMALLOC_HOST_DEVICE(std::size_t v) { new (lists + v) list(heap); });
    for (const batch_view batch : input.batches) {
      // The thread of a vertex's first update takes all of that vertex's.
      where.for_each(batch.count, [=] LANEMALLOC_HOST_DEVICE(std::size_t first) {
        const update* const updates = batch.updates;
        const vertex source = updates[first].source();
        if (first != 0 && updates[first - 1].source() == source) return;
        std::size_t last = first + 1;
        while (last < batch.count && updates[last].source() == source) ++last;
        if (!merge_updates(lists[source], updates + first, updates + last)) out_of_memory.report();
      });
    }
  });
  attempt.record(input.vertices, [=] LANEMALLOC_HOST_DEVICE(std::size_t v) {
    return digest_of(lists[v].data(), lists[v].size());
  });
  attempt.time([&] {
    where.for_each(input.vertices, [=] LANEMALLOC_HOST_DEVICE(std::size_t v) { lists[v].~list(); });
  });
}

// With no heap: each batch makes a new CSR graph. The work is divided by updates and not by
// vertices, so that a high degree holds no thread up.
inline packed_rows<vertex> rebuild(const machine& where, const packed_rows<vertex>& graph,
                                   batch_view batch) {
  const rows_view<vertex> old = graph.view();
  const auto places_owner = where.allocate<std::size_t>(batch.count);
  const auto shifts_owner = where.allocate<std::size_t>(batch.count + 1);
  std::size_t* const places = places_owner.get();
  std::size_t* const shifts = shifts_owner.get();

  // Count: where each update falls among the old edges, and whether it adds 1, 0 or -1 to them.
  where.for_each(batch.count, [=] LANEMALLOC_HOST_DEVICE(std::size_t index) {
    const update change = batch.updates[index];
    const std::size_t end = old.offsets[change.source() + 1];
    const std::size_t place = bisect(old.offsets[change.source()], end, [&](std::size_t edge) {
      return old.elements[edge] < change.target();
    });
    const bool is_there = place != end && old.elements[place] == change.target();
    places[index] = place;
    shifts[index] = std::size_t{change.inserts()} - std::size_t{is_there};
  });

  packed_rows<vertex> result(where, graph.count);
  result.element_count = graph.element_count + where.scan(shifts, batch.count);
  result.elements = where.allocate<vertex>(result.element_count);
  std::size_t* const offsets = result.offsets.get();
  vertex* const edges = result.elements.get();

  where.for_each(graph.count + 1, [=] LANEMALLOC_HOST_DEVICE(std::size_t v) {
    const auto is_earlier = [&](std::size_t index) { return batch.updates[index].source() < v; };
    offsets[v] = old.offsets[v] + shifts[bisect(0, batch.count, is_earlier)];
  });

  // Fill: a team for each update makes the change, and moves the old edges up to the next update.
  const std::size_t old_count = graph.element_count;
  const unsigned team = where.copying_team();
  where.for_each((batch.count + 1) * team, [=] LANEMALLOC_HOST_DEVICE(std::size_t thread) {
    const std::size_t run = thread / team;
    const std::size_t shift = shifts[run];
    const std::size_t end = run == batch.count ? old_count : places[run];
    std::size_t begin = 0;
    if (run != 0) {
      const std::size_t effect = shift - shifts[run - 1];
      begin = places[run - 1];
      if (effect == 1 && thread % team == 0) {
        edges[begin + shift - 1] = batch.updates[run - 1].target();
      }
      if (effect == SIZE_MAX) ++begin;
    }
    for (std::size_t i = begin + thread % team; i < end; i += team) {
      edges[i + shift] = old.elements[i];
    }
  });
  return result;
}

inline void rebuild_for_each_batch(const machine& where, const graph_input& input, trial& attempt) {
  packed_rows<vertex> graph;
  attempt.time([&] {
    graph = packed_rows<vertex>(where, input.vertices);
    std::size_t* const offsets = graph.offsets.get();
    where.for_each(input.vertices + 1,
                   [=] LANEMALLOC_HOST_DEVICE(std::size_t v) { offsets[v] = 0; });
    for (const batch_view batch : input.batches) graph = rebuild(where, graph, batch);
  });
  attempt.record(input.vertices, graph.view());
}

inline problem make_graph(const machine& where, std::size_t updates) {
  const edge_stream stream(updates);
  const auto input = std::make_shared<graph_input>();
  input->vertices = stream.vertices();
  for (const std::vector<update>& batch : stream.batches()) {
    input->memory.push_back(where.upload(batch.data(), batch.size()));
    input->batches.push_back({input->memory.back().get(), batch.size()});
  }
  const auto counted = [&where, input](trial& attempt) {
    rebuild_for_each_batch(where, *input, attempt);
  };
  const auto on_heap = [&where, input](trial& attempt, const auto& heap) {
    update_vectors(where, *input, attempt, ref_of(heap));
  };
  return {stream.final_graph(), counted, on_heap, on_heap};
}

}  // namespace workloads
