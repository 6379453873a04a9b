"""The records of archived sessions. An event may be deleted once its session has one, and at no other time."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_REFUSE = "BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END"
_IS_ARCHIVED = "EXISTS (SELECT 1 FROM archived WHERE session_id = OLD.session_id AND events >= OLD.seq)"


def upgrade() -> None:
    op.create_table(
        "archived",
        sa.Column("session_id", sa.Text, primary_key=True),
        sa.Column("events", sa.Integer, nullable=False),
        sa.Column("head_hash", sa.Text, nullable=False),
        sa.Column("last_id", sa.BigInteger, nullable=False, index=True),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("file", "sha256", "at", "operator", "remediations", "signature")
        ),
    )
    if op.get_bind().dialect.name == "postgresql":
        _guard_in_postgres()
    else:
        _guard_in_sqlite()


def _guard_in_postgres() -> None:
    check = (
        f"BEGIN IF TG_OP = 'DELETE' AND {_IS_ARCHIVED} THEN RETURN OLD; END IF; "
        "RAISE EXCEPTION 'the journal is append-only'; END"
    )
    # With a fixed path, a temporary table of the same name cannot stand in for `archived`.
    schema = op.get_bind().exec_driver_sql("SELECT quote_ident(current_schema())").scalar()
    op.execute(
        "CREATE FUNCTION events_refuse_unless_archived() RETURNS trigger LANGUAGE plpgsql "
        f"SET search_path = {schema}, pg_temp AS $$ {check} $$"
    )
    op.execute("DROP TRIGGER IF EXISTS events_append_only ON events")
    op.execute(
        "CREATE TRIGGER events_append_only BEFORE UPDATE OR DELETE ON events "
        "FOR EACH ROW EXECUTE FUNCTION events_refuse_unless_archived()"
    )
    op.execute("CREATE TRIGGER events_no_truncate BEFORE TRUNCATE ON events EXECUTE FUNCTION events_refuse()")
    changes = "UPDATE OR DELETE OR TRUNCATE"
    op.execute(f"CREATE TRIGGER archived_append_only BEFORE {changes} ON archived EXECUTE FUNCTION events_refuse()")


def _guard_in_sqlite() -> None:
    op.execute("DROP TRIGGER IF EXISTS events_no_delete")
    op.execute(f"CREATE TRIGGER events_no_delete BEFORE DELETE ON events WHEN NOT {_IS_ARCHIVED} {_REFUSE}")
    op.execute(f"CREATE TRIGGER archived_no_update BEFORE UPDATE ON archived {_REFUSE}")
    op.execute(f"CREATE TRIGGER archived_no_delete BEFORE DELETE ON archived {_REFUSE}")
    op.execute(
        "CREATE TRIGGER archived_no_replace BEFORE INSERT ON archived WHEN EXISTS "
        f"(SELECT 1 FROM archived WHERE session_id = NEW.session_id OR rowid = NEW.rowid) {_REFUSE}"
    )
