use std::sync::Mutex;

use async_trait::async_trait;

use super::*;
use crate::value::Type;

/// A slot in memory, whose next write can be made to land and then report a failure.
#[derive(Clone, Default)]
struct Memory(Arc<Mutex<(Vec<u8>, bool)>>);

#[async_trait]
impl Slot for Memory {
    fn location(&self) -> String {
        "memory".into()
    }

    async fn get(&self) -> Result<Blob, Error> {
        let content = self.0.lock().unwrap().0.clone();
        Blob::new(content, None).await
    }

    async fn put(&self, bytes: &Bytes, known: &mut Known) -> Result<(), Error> {
        let (content, loses_reply) = &mut *self.0.lock().unwrap();
        if !known.digests.contains(&digest(content)) {
            return Err(Error::Conflict { location: self.location() });
        }
        *content = bytes.to_vec();
        match std::mem::take(loses_reply) {
            true => {
                Err(Error::Failed { step: "write", location: self.location(), reason: "".into() })
            }
            false => Ok(()),
        }
    }

    async fn delete(&self) -> Result<(), Error> {
        self.0.lock().unwrap().0.clear();
        Ok(())
    }

    async fn lock(&self, _: &LockInfo) -> Result<(), Error> {
        Ok(())
    }

    async fn holder(&self) -> Result<Option<LockInfo>, Error> {
        Ok(None)
    }

    async fn unlock(&self, _: &str) -> Result<(), Error> {
        Ok(())
    }

    fn room(&self) -> Option<Room> {
        Some(Room { limit: 1000, measure: <[u8]>::len })
    }
}

impl Memory {
    fn store(&self) -> Store {
        Store::new(Box::new(self.clone()))
    }
}

fn holding(address: &str) -> State {
    let mut state = State::default();
    let provider = ProviderConfig::default_for(Provider::builtin());
    state.set(&address.parse().unwrap(), None, &provider, Object::default());
    state
}

#[tokio::test]
async fn the_serial_rises_only_with_a_change() {
    let store = Memory::default().store();
    assert!(!store.write(&State::default()).await.unwrap().written);
    let first = store.write(&holding("a.a")).await.unwrap();
    assert_eq!((first.serial, first.written), (1, true));
    assert_eq!(
        store.write(&holding("a.a")).await.unwrap(),
        Stored { written: false, ..first.clone() }
    );
    assert_eq!(store.write(&State::default()).await.unwrap(), Stored { serial: 2, ..first });
}

#[tokio::test]
async fn a_fence_stops_the_former_writer() {
    let memory = Memory::default();
    let old = memory.store();
    assert!(old.read().await.unwrap().is_none());
    assert_eq!(memory.store().fence(false).await.unwrap().serial, 1);
    for _ in 0..2 {
        assert!(matches!(old.write(&holding("a.a")).await, Err(Error::Conflict { .. })));
    }
    assert!(memory.store().read().await.unwrap().unwrap().is_empty());
}

#[tokio::test]
async fn a_write_whose_reply_was_lost_does_not_block_the_next() {
    let memory = Memory::default();
    let store = memory.store();
    store.write(&holding("a.a")).await.unwrap();
    memory.0.lock().unwrap().1 = true;
    store.write(&holding("a.b")).await.unwrap_err();
    assert_eq!(store.write(&holding("a.a")).await.unwrap().serial, 3);
    assert!(memory.store().read().await.unwrap().unwrap().same_content(&holding("a.a")));
}

#[tokio::test]
async fn an_unreadable_state_is_never_overwritten() {
    let memory = Memory::default();
    memory.0.lock().unwrap().0 = b"{\"version\":5}".to_vec();
    let (store, state) = (memory.store(), holding("a.a"));
    for outcome in
        [store.write(&state).await, store.push(&state, true).await, store.fence(false).await]
    {
        assert!(matches!(outcome, Err(Error::Unreadable { .. })));
    }
    assert_eq!(memory.0.lock().unwrap().0, b"{\"version\":5}");
}

#[tokio::test]
async fn a_fence_makes_no_new_state_where_one_has_vanished() {
    let memory = Memory::default();
    let old = memory.store();
    old.write(&holding("a.a")).await.unwrap();
    memory.delete().await.unwrap();
    for outcome in [memory.store().fence(true).await, old.fence(false).await] {
        assert!(matches!(outcome, Err(Error::Vanished { .. })));
    }
    assert!(matches!(old.write(&holding("a.b")).await, Err(Error::Conflict { .. })));
    assert!(memory.store().read().await.unwrap().is_none());
}

#[tokio::test]
async fn a_state_too_large_is_foreseen() {
    let fits = async |value: Value| {
        let objects = vec![("a.a".parse().unwrap(), value)];
        Memory::default().store().foresee(&State::default(), objects, Vec::new()).await.is_ok()
    };
    assert!(fits(Value::string("x".repeat(500))).await);
    assert!(!fits(Value::string("x".repeat(1000))).await);
    assert!(!fits(Value::tuple(vec![Value::unknown(Type::String); 20])).await);
}
