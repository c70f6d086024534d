use super::*;
use crate::record::{Setting, Write};

fn copy_of(store: &Path) -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    for name in ["db", "conf"] {
        std::fs::copy(store.join(name), copy.path().join(name)).unwrap();
    }
    copy
}

fn appending(records: &[Record]) -> Commit {
    Commit { records: records.iter().map(Record::seal).collect(), ..Commit::default() }
}

#[test]
fn an_older_format_keeps_its_epoch_and_records() {
    let directory = tempfile::tempdir().unwrap();
    let store = Sled::open(directory.path(), 1).unwrap();
    store.tree.insert(FORMAT_KEY, &1_u64.to_be_bytes()).unwrap();
    let mut batch = sled::Batch::default();
    for revision in 7..3007_u64 {
        batch.insert(
            [b"r", &revision.to_be_bytes()[..]].concat(),
            Record { revision, ..Record::default() }.encode_to_vec(),
        );
    }
    store.write(batch).unwrap();
    let copy = copy_of(directory.path());
    let store = Sled::open(copy.path(), 2).unwrap();
    assert_eq!((store.epoch, number(&store.tree, FORMAT_KEY).unwrap()), (1, Some(FORMAT)));
    assert!(store.records(0..=9999).unwrap().iter().map(|it| it.revision).eq(7..3007));
    assert_eq!(store.tree.scan_prefix(UNPACKED_PREFIX).count(), 0);
}

#[test]
fn trimming_stops_at_the_snapshot_and_the_size_survives_reopening() {
    let directory = tempfile::tempdir().unwrap();
    let store = Sled::open(directory.path(), 1).unwrap();
    let records: Vec<_> = (1..=9).map(|n| Record { revision: n, received_at_ms: n, ..Record::default() }).collect();
    let each = records[0].encoded_len() as u64;
    let trim = |before_ms, bytes, most| {
        let outcome = store.trim(Trim { before_ms, bytes, most }).unwrap();
        (outcome, store.records(0..=9).unwrap()[0].revision)
    };
    store.commit(&appending(&records[..7])).unwrap();
    store.commit(&Commit { snapshot_revision: Some(6), ..appending(&records[7..]) }).unwrap();
    assert_eq!(trim(3, u64::MAX, 9), (Trimmed::Enough, 3));
    assert_eq!(trim(0, 6 * each, 9), (Trimmed::Enough, 4));
    assert_eq!(trim(0, 0, 1), (Trimmed::BatchFull, 5));
    for is_older_format in [false, true] {
        let mut batch = sled::Batch::default();
        if is_older_format {
            batch.remove(LOG_BYTES_KEY);
        }
        store.write(batch).unwrap();
        let copy = copy_of(directory.path());
        assert_eq!(Sled::open(copy.path(), 2).unwrap().log_bytes(), 5 * each);
    }
    assert_eq!(trim(0, 0, 9), (Trimmed::AtSnapshot, 7));
}

#[test]
fn a_start_that_was_cut_short_does_not_spoil_the_next() {
    let directory = tempfile::tempdir().unwrap();
    let store = Sled::open(directory.path(), 1).unwrap();
    store.commit(&appending(&[Record { revision: 7, ..Record::default() }])).unwrap();
    let copy = copy_of(directory.path());
    std::fs::write(copy.path().join("snap.00000000000001F4.generating"), "").unwrap();
    assert_eq!(Sled::open(copy.path(), 2).unwrap().records(7..=7).unwrap().len(), 1);
}

#[test]
fn a_newer_format_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let store = Sled::open(directory.path(), 1).unwrap();
    store.tree.insert(FORMAT_KEY, &(FORMAT + 1).to_be_bytes()).unwrap();
    store.write(sled::Batch::default()).unwrap();
    let copy = copy_of(directory.path());
    assert!(matches!(Sled::open(copy.path(), 2), Err(StoreError::Newer { found, .. }) if found == FORMAT + 1));
}

#[test]
fn any_mix_of_commits_and_trims_reads_back_before_and_after_reopening() {
    let (directory, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(3));
    let store = Sled::open(directory.path(), 1).unwrap();
    let (mut oldest, mut newest) = (1, 0);
    for round in 0..300 {
        let count = if random.u8(..20) == 0 { random.u64(..200) } else { 1 };
        let length = if round / 100 == 1 { 1 } else { random.usize(..2000) };
        let record =
            |revision| Record { revision, received_at_ms: revision, detail: "x".repeat(length), ..Record::default() };
        let records: Vec<_> = (newest + 1..=newest + count).map(record).collect();
        store.commit(&Commit { snapshot_revision: Some(newest), ..appending(&records) }).unwrap();
        if random.u8(..10) == 0 {
            oldest = random.u64(oldest..=newest + 1);
            store.trim(Trim { before_ms: oldest, bytes: u64::MAX, most: usize::MAX }).unwrap();
            store.write(sled::Batch::default()).unwrap();
        }
        newest += count;
        let copy = (round % 25 == 0).then(|| copy_of(directory.path()));
        let reopened = copy.as_ref().map(|copy| Sled::open(copy.path(), 2).unwrap());
        let (store, first) = (reopened.as_ref().unwrap_or(&store), random.u64(..=newest));
        let read: Vec<_> = store.records(first..=first + 50).unwrap().iter().map(|it| it.revision).collect();
        assert_eq!(read, Vec::from_iter(first.max(oldest)..=newest.min(first + 50)), "in round {round}");
        assert_eq!((store.log.newest(), store.log_bytes()), (newest, store.bytes_of(0..=newest).unwrap()));
    }
}

#[test]
fn records_that_do_not_compress_make_no_blob() {
    let (directory, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(3));
    let store = Sled::open(directory.path(), 1).unwrap();
    let mut record = |revision| {
        let value = std::iter::repeat_with(|| random.u8(..)).take(4000).collect();
        Record { revision, write: Some(Write::Setting(Setting { key: String::new(), value })), ..Record::default() }
    };
    for commit in 0..4 {
        store.commit(&appending(&Vec::from_iter((1..=200).map(|index| record(commit * 200 + index))))).unwrap();
    }
    assert_eq!(directory.path().join("blobs").read_dir().unwrap().count(), 0);
}
