# What the readers of the two inputs share. Both give a bar as
#   {series, workload, us, nulls}, or as {series, workload, words} where there is no time.

def refuse($why): "\($why)\n" | halt_error(1);

# {number, text} for each line that is not blank. Needs --raw-input.
def lines:
  [inputs | rtrimstr("\r") | splits("\r")]
  | to_entries[]
  | {number: (.key + 1), text: (.value | ltrimstr("\ufeff"))}
  | select(.text | test("\\S"));

# gnuplot's reader of data files takes quotes and backslashes for syntax.
def is_text: type == "string" and (test("[\"\\\\[:cntrl:]]") | not);
def is_name: is_text and test("\\S");
def is_count: type == "number" and . >= 0 and . < 1e15;
# A log scale has no zero.
def is_time: is_count and . >= 0.1;

def without_repeats:
  (first(group_by([.series, .workload])[][1] | values)
   | refuse("more than one result for \(.workload) on \(.series)")) // .;
