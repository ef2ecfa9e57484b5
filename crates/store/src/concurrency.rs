//! Several blocking requests at once.

const MOST_AT_ONCE: usize = 16;

/// In the order of the items. The work is mostly waiting for a server.
pub fn concurrently<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if let [only] = items {
        return vec![work(only)];
    }
    let share = items.len().div_ceil(MOST_AT_ONCE).max(1);
    std::thread::scope(|scope| {
        let work = &work;
        let workers =
            items.chunks(share).map(|chunk| scope.spawn(move || Vec::from_iter(chunk.iter().map(work))));
        let workers = Vec::from_iter(workers);
        let results = workers.into_iter().map(|worker| worker.join());
        results.flat_map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}
