//! The plain case of regions.c.

fn main() {
    let _solve = rankline_regions::Region::begin("solve");
    rankline_regions::counter("residual", 0.25);
    rankline_regions::marker("restarted");
    println!("done");
}
