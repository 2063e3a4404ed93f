package fleet

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"tattle/internal/output/fleet/clickhouse"
)

// A Schema describes the database on one node.
type Schema struct {
	Node    string `json:"node"`
	Version int    `json:"version"`
	Cluster string `json:"cluster,omitempty"`
	// Days is how long runs are kept after the day of their start; 0 is for ever.
	Days int `json:"retention_days"`
	// Expires says that the server drops old runs by itself. Otherwise Init does.
	Expires bool `json:"expires"`
}

// KeepRetention is the number of days with which Init leaves the retention as it is.
const KeepRetention = -1

// Init creates or upgrades the schema on every node of a cluster, or on one node
// alone, and drops the runs that are past the retention. It can be run at any time.
// It connects to each node, because ON CLUSTER would need a Keeper.
func Init(ctx context.Context, nodes []*DB, cluster string, days int) ([]Schema, error) {
	schemas := make([]Schema, len(nodes))
	shards := map[int]bool{}
	for i, db := range nodes {
		shard, err := db.inspect(ctx, &schemas[i], cluster, len(nodes))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", db, err)
		}
		if shards[shard] || db.Database != nodes[0].Database {
			return nil, fmt.Errorf("%s: give each node once, and all with the same database", db)
		}
		shards[shard] = shard != 0 // a server may not recognise its own address
	}
	for i, db := range nodes {
		if err := (layout{db, cluster}).migrate(ctx, &schemas[i], days); err != nil {
			return nil, fmt.Errorf("%s: %w", db, err)
		}
	}
	return schemas, nil
}

// inspect reads the node's present schema into s, and returns the number of its
// shard if the server knows it.
func (db *DB) inspect(ctx context.Context, s *Schema, cluster string, nodes int) (shard int, err error) {
	var version string
	var exists bool
	err = db.Select(ctx, "SELECT version(), count() FROM system.tables WHERE name = 'schema_log' AND database = "+clickhouse.Quote(db.Database), nil, &version, &exists)
	if err == nil && exists {
		err = db.Select(ctx, "SELECT version, cluster, days FROM "+db.table("schema_log")+" ORDER BY step DESC LIMIT 1", nil, &s.Version, &s.Cluster, &s.Days)
	}
	major, _, _ := strings.Cut(version, ".")
	majorVersion, _ := strconv.Atoi(major)
	s.Node, s.Expires = db.String(), majorVersion >= 21 // the first with table TTLs that can also be removed
	switch {
	case err != nil:
		return 0, err
	case s.Version > len(migrations):
		return 0, fmt.Errorf("the schema has version %d, and this tattle knows up to %d: upgrade tattle", s.Version, len(migrations))
	case s.Version > 0 && s.Cluster != cluster && s.Cluster == "":
		return 0, fmt.Errorf("the database was made for one node: name another one for the cluster %q", cluster)
	case s.Version > 0 && s.Cluster != cluster:
		return 0, fmt.Errorf("the database was made with --cluster %s: give that, and each of its nodes", s.Cluster)
	case cluster == "":
		return 0, nil
	}
	var members, shards int
	err = db.Select(ctx, "SELECT count(), uniqExact(shard_num), if(sum(is_local) = 1, sum(is_local * shard_num), 0) FROM system.clusters WHERE cluster = "+clickhouse.Quote(cluster), nil, &members, &shards, &shard)
	switch {
	case err != nil:
	case members == 0:
		err = fmt.Errorf("the server's remote_servers has no cluster %q", cluster)
	case members != shards:
		err = fmt.Errorf("the cluster %q has replicas, and tattle makes no replicated tables: define one with a single node to a shard", cluster)
	case members != nodes:
		err = fmt.Errorf("the cluster %q has %d nodes: give the URL of each", cluster, members)
	}
	return shard, err
}

func (l layout) migrate(ctx context.Context, s *Schema, days int) error {
	log := l.table("schema_log")
	statements := []string{
		"CREATE DATABASE IF NOT EXISTS `" + l.Database + "`",
		"CREATE TABLE IF NOT EXISTS " + log + " (step UInt64, version UInt32, cluster String, days UInt32) ENGINE = MergeTree ORDER BY step",
	}
	logStep := func() {
		statements = append(statements, fmt.Sprintf("INSERT INTO %s SELECT count(), %d, %s, %d FROM %[1]s", log, s.Version, clickhouse.Quote(l.cluster), s.Days))
	}
	for s.Cluster = l.cluster; s.Version < len(migrations); logStep() {
		statements = append(statements, migrations[s.Version](l)...)
		s.Version++
	}
	if days != KeepRetention && days != s.Days {
		s.Days = days
		logStep()
	}
	for _, statement := range statements {
		if err := l.Exec(ctx, statement); err != nil {
			return err
		}
	}
	for _, t := range tables {
		if err := l.syncInserts(ctx, l.local(t)); err != nil {
			return err
		}
		if err := l.applyRetention(ctx, l.local(t), s); err != nil {
			return err
		}
	}
	return nil
}

// syncInserts has the server sync a table's new rows to disk before it confirms them,
// because a machine may then prune its own copy. It does nothing on a server that lacks the
// setting, or for a table that has it already, whatever its value.
func (l layout) syncInserts(ctx context.Context, table string) error {
	var supported bool
	if err := l.Select(ctx, "SELECT count() FROM system.merge_tree_settings WHERE name = 'fsync_after_insert'", nil, &supported); err != nil || !supported {
		return err
	}
	engine, err := l.engine(ctx, table)
	if err != nil || strings.Contains(engine, "fsync_after_insert") {
		return err
	}
	return l.Exec(ctx, "ALTER TABLE "+l.table(table)+" MODIFY SETTING fsync_after_insert = 1, fsync_part_directory = 1")
}

// engine returns a table's engine clause, which includes its TTL and settings.
func (l layout) engine(ctx context.Context, table string) (clause string, err error) {
	query := "SELECT engine_full FROM system.tables WHERE database = " + clickhouse.Quote(l.Database) + " AND name = " + clickhouse.Quote(table)
	err = l.Select(ctx, query, nil, &clause)
	return clause, err
}

// applyRetention sets a table's TTL, if the server supports that, and drops the
// partitions that are too old.
func (l layout) applyRetention(ctx context.Context, table string, s *Schema) error {
	alter := "ALTER TABLE " + l.table(table)
	inDatabase := fmt.Sprintf("database = %s AND ", clickhouse.Quote(l.Database))
	var statements []string
	if s.Expires {
		engine, err := l.engine(ctx, table)
		if err != nil {
			return err
		}
		switch ttl := fmt.Sprintf(" TTL day + toIntervalDay(%d)", s.Days+1); {
		case s.Days == 0 && strings.Contains(engine, " TTL "):
			statements = []string{alter + " REMOVE TTL"}
		case s.Days > 0 && !strings.Contains(engine, ttl):
			statements = []string{alter + " MODIFY SETTING ttl_only_drop_parts = 1", alter + " MODIFY" + ttl}
		}
	}
	if s.Days > 0 {
		var day string
		old := fmt.Sprintf("SELECT DISTINCT partition_id FROM system.parts WHERE %stable = %s AND active AND max_date < today() - %d", inDatabase, clickhouse.Quote(table), s.Days)
		if err := l.Select(ctx, old, func() error {
			statements = append(statements, alter+" DROP PARTITION ID "+clickhouse.Quote(day))
			return nil
		}, &day); err != nil {
			return err
		}
	}
	for _, statement := range statements {
		if err := l.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
