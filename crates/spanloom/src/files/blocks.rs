//! Gathering a stream's items into blocks that are worth sharing between threads, without holding any back for long.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::Result;

/// How long the first item of a block waits for others, when they come from a pipe.
const PATIENCE: Duration = Duration::from_millis(20);

/// The items of an iterator, a block at a time and in order.
pub struct Blocks<T> {
    supply: Supply<T>,
    /// A block is full when the sizes of its items add up to this.
    capacity: usize,
    size_of: fn(&T) -> usize,
}

enum Supply<T> {
    Direct(Box<dyn Iterator<Item = T> + Send>),
    /// A thread reads ahead, so that the items which have come can be taken while it waits for the next.
    Live {
        shelf: Arc<Shelf<T>>,
        reader: Option<JoinHandle<()>>,
    },
}

/// Where the reading thread leaves items.
struct Shelf<T> {
    stock: Mutex<Stock<T>>,
    changed: Condvar,
}

struct Stock<T> {
    items: Vec<T>,
    size: usize,
    /// Set by whichever side ends first.
    is_closed: bool,
}

impl<T> Shelf<T> {
    fn lock(&self) -> MutexGuard<'_, Stock<T>> {
        self.stock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn close(&self) {
        self.lock().is_closed = true;
        self.changed.notify_all();
    }

    /// Leaves an item, and waits while the shelf is full. Returns `false` if nobody will take any more.
    fn put(&self, item: T, size: usize, capacity: usize) -> bool {
        let mut stock = self.lock();
        stock.items.push(item);
        stock.size += size;
        if stock.items.len() == 1 || stock.size >= capacity {
            self.changed.notify_all();
        }
        let is_full = |stock: &mut Stock<T>| stock.size >= capacity && !stock.is_closed;
        !self.changed.wait_while(stock, is_full).unwrap_or_else(PoisonError::into_inner).is_closed
    }

    /// Waits for a first item, and then briefly for more.
    fn take(&self, capacity: usize) -> Vec<T> {
        let is_empty = |stock: &mut Stock<T>| stock.items.is_empty() && !stock.is_closed;
        let stock = self.changed.wait_while(self.lock(), is_empty).unwrap_or_else(PoisonError::into_inner);
        let has_room = |stock: &mut Stock<T>| stock.size < capacity && !stock.is_closed;
        let waited = self.changed.wait_timeout_while(stock, PATIENCE, has_room);
        let (mut stock, _) = waited.unwrap_or_else(PoisonError::into_inner);
        stock.size = 0;
        self.changed.notify_all();
        std::mem::take(&mut stock.items)
    }
}

/// Closes the shelf when the reading thread ends, even by a panic.
struct Closer<T>(Arc<Shelf<T>>);

impl<T> Drop for Closer<T> {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl<T: Send + 'static> Blocks<T> {
    /// Every block but the last is full.
    pub fn new(items: impl Iterator<Item = T> + Send + 'static, capacity: usize, size_of: fn(&T) -> usize) -> Self {
        Self { supply: Supply::Direct(Box::new(items)), capacity, size_of }
    }

    /// Makes a block end early when the next item is slow in coming. It is for the command alone: the wait does not
    /// heed [`stop`](crate::cancel), and a thread that is still waiting for input lives until the process ends.
    pub fn make_prompt(&mut self) -> Result<()> {
        let Supply::Direct(items) = &mut self.supply else { return Ok(()) };
        let mut items = std::mem::replace(items, Box::new(std::iter::empty()));
        let stock = Stock { items: Vec::new(), size: 0, is_closed: false };
        let shelf = Arc::new(Shelf { stock: Mutex::new(stock), changed: Condvar::new() });
        let closer = Closer(shelf.clone());
        let Self { capacity, size_of, .. } = *self;
        let reader = std::thread::Builder::new().spawn(move || {
            for item in &mut items {
                let size = size_of(&item);
                if !closer.0.put(item, size, capacity) {
                    break;
                }
            }
        })?;
        self.supply = Supply::Live { shelf, reader: Some(reader) };
        Ok(())
    }
}

impl<T> Iterator for Blocks<T> {
    type Item = Vec<T>;

    fn next(&mut self) -> Option<Vec<T>> {
        let mut block = Vec::new();
        match &mut self.supply {
            Supply::Direct(items) => {
                let mut size = 0;
                while size < self.capacity
                    && let Some(item) = items.next()
                {
                    size += (self.size_of)(&item);
                    block.push(item);
                }
            }
            Supply::Live { shelf, reader } => {
                block = shelf.take(self.capacity);
                // A panic of the reading thread must not pass for the end of the input.
                if let Some(Err(panic)) = reader.take_if(|_| block.is_empty()).map(JoinHandle::join) {
                    std::panic::resume_unwind(panic);
                }
            }
        }
        (!block.is_empty()).then_some(block)
    }
}

impl<T> Drop for Blocks<T> {
    fn drop(&mut self) {
        if let Supply::Live { shelf, .. } = &self.supply {
            shelf.close();
        }
    }
}
