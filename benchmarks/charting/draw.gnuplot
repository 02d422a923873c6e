# Draws bars.tsv, which layout.jq wrote, on standard output.
bars = "bars.tsv"
set encoding utf8
set datafile separator tab
# A name may have a # in it.
set datafile commentschars ""

# From Okabe and Ito's palette, which colour-blind readers can tell apart, and a grey for the floor.
array colours[7] = ["#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#e69f00", "#999999"]
array titles[7] = ["", "", "", "", "", "", ""]

larger(a, b) = a > b ? a : b
longest_name = longest_title = longest_label = 0
fastest = slowest = 10
stats bars using (titles[int($2)] = strcol(3), card = strcol(8), last_place = $1, \
  longest_title = larger(longest_title, strlen(strcol(3))), \
  longest_label = larger(longest_label, valid(4) ? strlen(strcol(5)) : 0), \
  longest_name = larger(longest_name, strlen(strcol(6))), \
  fastest = valid(4) && $4 < fastest ? $4 : fastest, \
  slowest = valid(4) && $4 > slowest ? $4 : slowest, 0) nooutput

# Sizes are in pixels. The key stands to the right of the plot, in the order of the bars.
left = 24 + 8 * longest_name
plot_width = 520 + 6 * longest_label
right = 50 + 7 * longest_title
top = 50
bottom = 65
width = left + plot_width + right
height = top + larger(13 * (last_place + 2), 130) + bottom

# A background of its own keeps the text legible on a dark page.
set terminal svg size width, height font "Helvetica,Arial,sans-serif,13" noenhanced \
  background "#ffffff"
set lmargin at screen 1.0 * left / width
set rmargin at screen 1 - 1.0 * right / width
set tmargin at screen 1 - 1.0 * top / height
set bmargin at screen 1.0 * bottom / height

set label "malloc plus free on " . card at screen 0.5, 1 - 24.0 / height center font ",16"
set key at graph 1, 1 left top reverse Left samplen 1
set xlabel "Log scale; shorter is faster. Figures are microseconds."

# The axis starts below the shortest bar, and ends with room for any label after the longest.
origin = 10.0 ** floor(log10(fastest / 1.2))
set logscale x
set xrange [origin:origin * (slowest / origin) ** (plot_width / 500.0)]
set yrange [last_place + 1:-1]
set xtics scale 0 ("1 µs" 1, "10 µs" 1e1, "100 µs" 1e2, "1 ms" 1e3, "10 ms" 1e4, "100 ms" 1e5, \
  "1 s" 1e6, "10 s" 1e7, "100 s" 1e8)
set ytics scale 0
set grid xtics linetype 1 linecolor "#e0e0e0"
set border 2 linecolor "#808080"
set tics textcolor "black"
set style fill solid noborder

end_of(time) = valid(time) ? column(time) : origin
styles = ""
do for [i = 1:|titles|] { if (titles[i] ne "") { styles = styles . " " . i } }

plot for [i in styles] bars using (origin):($2 == int(i) ? $1 : NaN):(origin):(end_of(4)): \
    ($1 - 0.44):($1 + 0.44) with boxxyerror linecolor rgb colours[int(i)] title titles[int(i)], \
  bars using (end_of(4)):1:(strcol(5)) with labels left offset 0.4, 0 font ",11" notitle, \
  bars using (NaN):7:ytic(strcol(6)) notitle
