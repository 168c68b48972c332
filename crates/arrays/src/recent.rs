//! What formulas have built on one device. Callers choose their formulas, so all of it is bounded.

use std::any::Any;
use std::num::NonZeroUsize;
use std::sync::Arc;

use cl_actors::{Error, Result};
use cl_actors_kernels::fused::{PassProgram, PassSource};
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

/// How many formulas keep their actors, and how many programs stay built.
const MOST_KEPT: NonZeroUsize = NonZeroUsize::new(128).unwrap();

/// How many programs are built at once. Further builds wait for their turn.
const MOST_BUILDS: usize = 2;

pub(crate) struct Recent {
    formulas: Mutex<LruCache<String, Arc<dyn Any + Send + Sync>>>,
    /// The programs by their source, which formulas share if only their names and numbers differ.
    programs: Mutex<LruCache<String, Arc<OnceCell<PassProgram>>>>,
    builds: Arc<Semaphore>,
}

impl Default for Recent {
    fn default() -> Self {
        Self {
            formulas: Mutex::new(LruCache::new(MOST_KEPT)),
            programs: Mutex::new(LruCache::new(MOST_KEPT)),
            builds: Arc::new(Semaphore::new(MOST_BUILDS)),
        }
    }
}

impl Recent {
    pub fn formula<F: Any + Send + Sync>(&self, key: &str) -> Option<Arc<F>> {
        self.formulas.lock().get(key)?.clone().downcast().ok()
    }

    /// Keeps a formula, in place of the one that was used longest ago.
    pub fn keep_formula(&self, key: String, formula: Arc<impl Any + Send + Sync>) {
        let replaced = self.formulas.lock().push(key, formula);
        drop(replaced);
    }

    pub fn sources(&self) -> Vec<String> {
        self.programs.lock().iter().map(|(source, _)| source.clone()).collect()
    }

    /// The program of this source. A caller waits for other builds only if it needs one itself.
    pub async fn program(&self, source: &PassSource) -> Result<PassProgram> {
        let cell = self.programs.lock().get_or_insert_ref(source.text(), Arc::default).clone();
        let build = || {
            let source = source.clone();
            self.in_turn(async move { source.build().await })
        };
        cell.get_or_try_init(build).await.cloned()
    }

    /// Runs a build once it has its turn. It cannot be stopped, so it keeps that even if its caller leaves.
    pub async fn in_turn<T: Send + 'static>(
        &self,
        build: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let turn = self.builds.clone().acquire_owned().await.map_err(Error::custom)?;
        let build = tokio::spawn(async move {
            let _turn = turn;
            build.await
        });
        build.await.map_err(Error::custom)?
    }
}
