"""Record activity as an application that uses bitmapist does.

Arguments: a server's port on this machine, and a JSON object of user ids by day.
"""

import json
import sys
from datetime import datetime, timedelta
from typing import Any

import bitmapist


def main(port: int, users_by_day: dict[str, list[int]]) -> None:
    """Mark each user's events, and leave the keys of some bit operations behind."""
    bitmapist.setup_redis("default", "127.0.0.1", port)
    for day, users in users_by_day.items():
        midnight = datetime.fromisoformat(f"{day}T00:00:00+00:00")
        for user in users:
            now = midnight + timedelta(hours=user % 24)
            bitmapist.mark_event("active", user, now=now, track_hourly=True)
            if user % 2 == 0:
                bitmapist.mark_event("song:played", user, now=now)
            bitmapist.mark_unique("country:DE" if user % 3 else "country:BR", user)
            if user % 5 == 0:
                bitmapist.mark_unique("premium", user)
        # The package's query classes have no annotations.
        queries: Any = bitmapist
        active = queries.DayEvents.from_date("active", midnight)
        queries.BitOpNot(active)
        queries.BitOpAnd(active, queries.MonthEvents.from_date("active", midnight))


if __name__ == "__main__":
    main(int(sys.argv[1]), json.loads(sys.argv[2]))
