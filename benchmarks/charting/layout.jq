# From {card, bars} to a line for each bar, with tabs between:
#   place, style, series, microseconds (NaN for none), label, workload, workload's place, card
# Places count down the page, a bar to a unit. A style is an index into draw.gnuplot's colours.

def in_order_of_appearance: reduce .[] as $item ([]; . + ([$item] - .));

def with_commas: round | tostring | gsub("(?<=\\d)(?=(\\d{3})+$)"; ",");

def figure: if . < 10 then . * 10 | round / 10 | tostring else with_commas end;

# With no bar there is no colour, so the words name their series.
def caption:
  if .words then "\(.series): \(.words)"
  elif .nulls > 0 then "\(.us | figure), with \(.nulls | with_commas) NULLs"
  else .us | figure
  end;

# The benchmark's own series keep their colours, whichever others there are.
def style($others):
  .series as $series
  | {lanemalloc: 1, cuda: 6, floor: 7}[.allocator // ""] // 2 + ($others | index([$series]));

input
| .card as $card
| .bars
| (map(.workload) | in_order_of_appearance) as $workloads
| (map(select(.allocator == null).series) | in_order_of_appearance) as $others
| map(.workload as $name | .row = ($workloads | index([$name])) | .style = style($others))
| sort_by(.row, .style)
# One empty place parts each workload from the next.
| [to_entries[] | .value + {place: (.key + .value.row)}]
| group_by(.row)[]
| ((first.place + last.place) / 2) as $middle
| .[]
| [.place, .style, .series, .us // "NaN", caption, .workload, $middle, $card]
| @tsv
