#set page(paper: "a4", margin: 2.5cm, numbering: "1")
#set text(font: ("New Computer Modern", "Libertinus Serif"), size: 11pt)
#set par(justify: true)
#set smartquote(enabled: false)
#show heading: set block(below: 1em)
#let boxed(formula) = box(stroke: 0.5pt, inset: 6pt, formula)
#let ruled(columns, ..cells) = table(columns: columns, stroke: (_, y) => if y == 0 { (bottom: 0.5pt) }, inset: 7pt, ..cells)
// Shrinks a formula that no line break could fit.
#let shown(formula, number: none) = layout(room => {
  let size = measure(formula)
  let share = calc.min((room.width - if number == none { 0pt } else { 30pt }) / size.width, 21cm / size.height)
  let body = if share < 1 { scale(share * 100%, reflow: true, box(..size, formula)) } else { formula }
  grid(columns: (1fr, auto), align: center + horizon, body, if number != none [(#number)])
})

<% if title %>
= << title >>

<% endif %>
<% for section in sections %>
<% if section.new_page and not loop.first %>
#pagebreak(weak: true)
<% endif %>
<% if section.major %>
== << section.heading >>
<% elif section.heading %>
#v(0.5em)
<% endif %>
<% for block in section.blocks %>
<% set lead = "#strong[" ~ section.heading ~ ".] #h(0.5em)" if loop.first and section.heading and not section.major else "" %>
<% if lead or block.kind == "prose" %>
#block(sticky: << "false" if loop.last and block.kind == "prose" else "true" >>)[<< lead >><< block.text if block.kind == "prose" else "" >>]
<% endif %>
<% if block.kind == "figure" %>
#figure(image("<< block.image >>", width: 68%), caption: [<< block.text >>], numbering: none)
<% endif %>
<% for line in block.lines %>
#shown(<< line.text >><< ", number: %d" % line.number if line.number else "" >>)
<% endfor %>
<% endfor %>

<% endfor %>
