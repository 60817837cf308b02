//! Grouping ranks that spent their time alike.

/// Groups `points`, which are `width` values each, into at most `most` clusters, stopping once every point is within
/// `near` of its centre. Returns each cluster's members, its centre first.
///
/// Each new centre is the point farthest from all others so far. Unlike k-means, that gives one odd rank among
/// 300,000 a cluster of its own.
pub fn cluster(points: &[f32], width: usize, most: usize, near: f32) -> Vec<Vec<usize>> {
    let points: Vec<_> = points.chunks_exact(width).collect();
    let mut nearest = vec![(f32::INFINITY, 0); points.len()];
    let mut centres = Vec::new();
    while centres.len() < most {
        let farthest = (0..points.len()).rev().max_by(|&a, &b| nearest[a].0.total_cmp(&nearest[b].0));
        let Some(centre) = farthest.filter(|&point| nearest[point].0 > near) else { break };
        for (point, nearest) in points.iter().zip(&mut nearest) {
            let distance = point.iter().zip(points[centre]).map(|(a, b)| (a - b).abs()).sum();
            if distance < nearest.0 {
                *nearest = (distance, centres.len());
            }
        }
        centres.push(centre);
    }
    let mut clusters: Vec<_> = centres.iter().map(|&centre| vec![centre]).collect();
    for (point, &(_, cluster)) in nearest.iter().enumerate().filter(|&(point, &(_, cluster))| centres[cluster] != point)
    {
        clusters[cluster].push(point);
    }
    clusters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_odd_rank_among_many_stands_alone() {
        let usual = |rank: usize| if rank.is_multiple_of(2) { 0.5 } else { 0.7 } + (rank % 7) as f32 / 1000.0;
        let busy = |rank| if rank == 123_456 { 0.95 } else { usual(rank) };
        let points: Vec<f32> = (0..300_000).flat_map(|rank| [busy(rank), 1.0 - busy(rank)]).collect();
        let clusters = cluster(&points, 2, 12, 0.05);
        assert_eq!(clusters.iter().map(Vec::len).collect::<Vec<_>>(), [149_999, 1, 150_000]);
        assert_eq!(clusters[1], [123_456]);
        assert!(cluster(&[], 2, 12, 0.05).is_empty());
    }
}
