"""What gives way as the disk fills: copies first, then pictures, and last the oldest records.

A record that is deleted stays in the sums. One that is never written is in none, so the newest
record takes the place of the oldest. The file does not shrink: it only stops growing.
"""

from pathlib import Path

from cropline_edge.journal.database import free_bytes
from cropline_edge.journal.pages import PAGE_BYTES
from cropline_edge.journal.store import Journal

# With less than this free,
COPIES_GO_BYTES = 1_000_000_000  # records that the server has are deleted,
PICTURES_STOP_BYTES = 200_000_000  # no picture is saved,
PICTURES_GO_BYTES = 100_000_000  # saved pictures are deleted,
RECORDS_GO_BYTES = 50_000_000  # and the oldest records are, whoever has them.
# A disk that something else fills for a moment must not cost a small journal anything.
KEPT_RECORDS = 100_000
SPARE_BYTES = 2_000_000
PRUNED_AT_ONCE = 1000


def pictures_fit(folder: Path) -> bool:
    return free_bytes(folder) >= PICTURES_STOP_BYTES


def worth_its_room(seq: int, last_seq: int, stored_seq: int, free: int) -> bool:
    """For a record that can be salvaged."""
    needed_bytes = COPIES_GO_BYTES if seq <= stored_seq else PICTURES_STOP_BYTES
    return seq > last_seq - KEPT_RECORDS or free >= needed_bytes


def make_room(journal: Journal, pictures_left: bool) -> str | None:
    """Delete a little if that is needed. Return a problem, unless only copies have to go."""
    free = free_bytes(journal.data_dir)
    if free >= COPIES_GO_BYTES:
        return None
    ((first_seq, old_seq, stored_seq, spare_pages, samples),) = journal.query(
        "SELECT (SELECT ifnull(min(seq), 1) FROM items), "
        f"min((SELECT ifnull(max(seq), 0) FROM items) - {KEPT_RECORDS}, "
        "(SELECT seq FROM summed WHERE name = 'items')), "
        "coalesce((SELECT stored_seq FROM salvage), (SELECT stored_seq FROM uplink)), "
        "(SELECT * FROM pragma_freelist_count), EXISTS (SELECT * FROM samples)"
    )
    copies_seq, last_resort = min(old_seq, stored_seq), free < RECORDS_GO_BYTES
    if spare_pages * PAGE_BYTES < SPARE_BYTES:
        if first_seq <= copies_seq:
            _prune(journal, copies_seq, stored_seq)
        elif samples and free < PICTURES_GO_BYTES:
            with journal.file.writing() as db:
                db.execute("DELETE FROM samples WHERE seq < (SELECT min(seq) FROM samples) + 50")
        elif last_resort and not pictures_left and first_seq <= old_seq:
            _prune(journal, old_seq, stored_seq)
    at_risk = old_seq > 0 and old_seq > stored_seq
    if at_risk and last_resort:
        return "the disk is full, so the oldest records are being deleted; reports still count them"
    if free < PICTURES_STOP_BYTES:
        return "the disk is nearly full, so pictures are not saved"
    if at_risk:
        return "under 1 GB of disk is free; when it runs out, the oldest records will be deleted"
    return None


def _prune(journal: Journal, up_to_seq: int, stored_seq: int) -> None:
    with journal.file.writing() as db:
        oldest = f"SELECT seq FROM items WHERE seq <= ? ORDER BY seq LIMIT {PRUNED_AT_ONCE}"
        gone = [seq for (seq,) in db.execute(oldest, [up_to_seq])]
        for table in "items", "examples":
            db.execute(f"DELETE FROM {table} WHERE seq <= ?", gone[-1:])
        counts = len(gone), sum(seq > stored_seq for seq in gone)
        db.execute("UPDATE pruned SET items = items + ?, unstored = unstored + ?", counts)
