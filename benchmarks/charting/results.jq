# From the lines of `bench --json` to {card, bars}.
include "input";

def titles: {lanemalloc: "lanemalloc", cuda: "CUDA's heap", floor: "floor (no allocator)"};

def checked($line):
  def need($key; condition):
    if try (getpath($key / ".") | condition) catch false then .
    else refuse("line \($line): \"\($key)\" is missing or wrong")
    end;
  need("workload"; is_name)
  | need("allocator"; in(titles))
  | need("card"; is_name)
  | need("timed"; type == "boolean")
  | need("fault"; is_text)
  | need("ending"; IN("finished", "timed_out", "crashed"))
  | if .ending == "timed_out" then need("time_limit_s"; is_count)
    elif .ending == "finished" and .timed then
      need("result.total_us"; is_time) | need("result.nulls"; is_count)
    else .
    end;

def trials:
  lines
  | .number as $line
  | ((.text | try fromjson catch null | objects)
     // refuse("line \($line) is not a JSON object; ./dev bench --json prints one on each line"))
  | select(has("host_call") | not)
  | checked($line);

# The time limit is for a whole process, so it is no bound on a round and gives no time.
def outcome:
  if .ending == "timed_out" then {words: "timed out after \(.time_limit_s) s"}
  elif .ending == "crashed" then {words: "crashed"}
  elif .fault != "" then {words: "failed: \(.fault)"}
  else {us: .result.total_us, nulls: .result.nulls}
  end;

[trials | select(.timed)]
| if . == [] then refuse("no timed workload; the benchmark prints none without a GPU") else . end
| (map(.card) | unique) as $cards
| if ($cards | length) > 1 then refuse("more than one card: \($cards | join("; "))") else . end
| {card: $cards[0],
   bars: (map({allocator, series: titles[.allocator], workload} + outcome) | without_repeats)}
