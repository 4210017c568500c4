//! Finds a different bench for each role of a case, by augmenting paths (Kuhn, 1955).

/// `roles` lists the benches that could play each, the best first.
pub fn fill_roles(roles: &[Vec<usize>]) -> Option<Vec<usize>> {
    let mut cast = vec![None; roles.len()];
    (0..roles.len()).all(|role| fill(role, roles, &mut cast, &mut Vec::new())).then_some(())?;
    cast.into_iter().collect()
}

fn fill(
    role: usize,
    roles: &[Vec<usize>],
    cast: &mut [Option<usize>],
    asked: &mut Vec<usize>,
) -> bool {
    asked.push(role);
    let free = roles[role].iter().copied().find(|&bench| !cast.contains(&Some(bench)));
    let freed = || {
        roles[role].iter().copied().find(|&bench| {
            let holder = cast.iter().position(|&taken| taken == Some(bench));
            holder
                .is_some_and(|holder| !asked.contains(&holder) && fill(holder, roles, cast, asked))
        })
    };
    let Some(bench) = free.or_else(freed) else { return false };
    cast[role] = Some(bench);
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_role_gives_way_to_a_choosier_one() {
        assert_eq!(fill_roles(&[vec![0, 1], vec![1, 2], vec![0]]), Some(vec![1, 2, 0]));
        assert_eq!(fill_roles(&[vec![0, 1], vec![0, 1], vec![1]]), None);
    }
}
