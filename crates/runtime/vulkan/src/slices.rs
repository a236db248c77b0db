//! Cuts a grid into boxes of workgroups, each of which is one dispatch.

/// The box that starts at the workgroup with this number, and has at most so many. Gives its first id and its size.
pub(crate) fn next_box(groups: [u32; 3], limits: [u32; 3], number: u64, most: u64) -> [[u32; 3]; 2] {
    let [width, height, _] = groups.map(u64::from);
    let first = [number % width, number / width % height, number / width / height].map(|id| id as u32);
    let mut size = [1; 3];
    let mut room = most.max(1);
    for axis in 0..3 {
        size[axis] = u64::from((groups[axis] - first[axis]).min(limits[axis])).min(room) as u32;
        // Only whole rows can be stacked, and only whole planes.
        if size[axis] < groups[axis] {
            break;
        }
        room /= u64::from(size[axis]);
    }
    [first, size]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_boxes_have_each_workgroup_once_and_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let [groups, limits] = [9, 12].map(|most| [(); 3].map(|()| random.u32(1..most)));
            let ids_of = |[x, y, z]: [u32; 3], [width, height, depth]: [u32; 3]| {
                (0..width * height * depth)
                    .map(move |at| [x + at % width, y + at / width % height, z + at / width / height])
            };
            let wanted: Vec<_> = ids_of([0; 3], groups).collect();
            let mut got = Vec::new();
            while got.len() < wanted.len() {
                let most = random.u64(1..200);
                let [first, size] = next_box(groups, limits, got.len() as u64, most);
                assert!(
                    u64::from(size.iter().product::<u32>()) <= most && (0..3).all(|axis| size[axis] <= limits[axis])
                );
                got.extend(ids_of(first, size));
            }
            assert_eq!(got, wanted);
        }
    }
}
