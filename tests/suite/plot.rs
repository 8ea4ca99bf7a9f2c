//! SVG charts.

use kernstream::plot::{Chart, ChartSeries, panels};

#[test]
fn text_stays_text() {
    let text = "<b>&\"x\"\u{0}</b>";
    let chart =
        Chart::new(text, text, text).with(ChartSeries::line(text, [(0.0, 0.0), (1.0, 1.0)]));
    let svg = chart.to_svg().unwrap();
    assert_eq!(svg.matches("&lt;b&gt;&amp;&quot;x&quot; &lt;/b&gt;").count(), 4);
    assert!(!svg.contains("<b>") && !svg.contains('\0'));
}

#[test]
fn a_value_that_cannot_be_shown_leaves_a_gap() {
    let lines = |middle: f64| {
        let points = [(1.0, 1.0), (2.0, 2.0), (3.0, middle), (4.0, 4.0), (5.0, 5.0)];
        let svg =
            Chart::new("", "", "").log_y().with(ChartSeries::line("", points)).to_svg().unwrap();
        svg.matches("stroke=\"#0072B2\"").count()
    };
    assert_eq!([3.0, 0.0, -1.0, f64::NAN, f64::INFINITY].map(lines), [1, 2, 2, 2, 2]);
}

#[test]
fn any_range_can_be_drawn() {
    let values =
        [0.0, 5e-324, 1e-300, 1.0, 1.0 + 1e-15, 1.0 + 1e-11, -1e299, 1e299, f64::MAX, f64::NAN];
    for (a, b) in values.iter().flat_map(|&a| values.map(|b| (a, b))) {
        let series = ChartSeries::line("a", [(a, a), (b, b)]).dashed().band([(a, a, b), (b, a, b)]);
        let chart = Chart::new("", "", "").with(series);
        let svg = panels(&[chart.clone(), chart.log_x().log_y()], 2).unwrap();
        assert!(svg.starts_with("<svg width=\"960\"") && !svg.contains("NaN"), "{a} {b}");
    }
}
