# Adds the lines of OTHERS to the bars of $results, which results.jq wrote.
include "input";

# draw.gnuplot has a colour for each.
def most_series: 4;

# A spreadsheet may quote its cells and save empty columns around them. All spaces look alike in the
# chart, so they must not tell two allocators apart.
def fields:
  def tidy: gsub("\\p{Zs}+"; " ") | ltrimstr(" ") | rtrimstr(" ");
  . / "\t"
  | map(tidy | sub("^\"(?<cell>.*)\"$"; .cell) | tidy)
  | until(.[0] != ""; .[1:])
  | until(.[-1] != ""; .[:-1]);

def bar:
  .number as $line
  | .fields as $fields
  | $fields as [$series, $workload, $value]
  | if ($fields | length) != 3 then refuse("line \($line) is not three fields with tabs between")
    elif ($fields | all(is_name) | not) then
      refuse("line \($line) has an empty field, a quote, a backslash or a control character")
    elif ($workload | IN($results[0].bars[].workload) | not) then
      refuse("line \($line): the results have no timed workload \($workload)")
    elif ($series | IN($results[0].bars[] | .series, .allocator)) then
      refuse("line \($line): the results already have \($series)")
    # Words start with a letter, so that a mistyped number is not taken for them.
    elif ($value | test("^[[:alpha:]]")) then {$series, $workload, words: $value}
    elif ($value | try (tonumber | is_time) catch false) then
      {$series, $workload, us: ($value | tonumber), nulls: 0}
    else refuse("line \($line): \($value) is not a time in microseconds, such as 1250.5")
    end;

[lines | .fields = (.text | fields) | select(.fields[0] // "#" | startswith("#") | not) | bar]
| without_repeats
| if (map(.series) | unique | length) > most_series then
    refuse("more than \(most_series) allocators")
  else . as $others | $results[0] | .bars += $others
  end
