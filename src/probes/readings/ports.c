/* The node's InfiniBand and RoCE ports. Reading a counter sends commands to the card's firmware. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "probes/readings/readings.h"
#include "store/kernel_files.h"

enum {
	MOST_PORTS = 24,
	ACTIVE = 4,
	COUNTER_ROUNDS = 2,
};

/* Each metric is the sum of its files. Those in hw_counters are mlx5's. */
static const struct {
	enum rs_metric metric;
	const char *files[4];
} counters[] = {
	{ RS_METRIC_PORT_DOWNS, { "counters/link_downed", "counters/link_error_recovery" } },
	{ RS_METRIC_PORT_ERRORS,
	  { "counters/symbol_error", "counters/port_rcv_errors",
	    "hw_counters/rx_icrc_encapsulated" } },
	{ RS_METRIC_PORT_RETRANSMITS,
	  { "hw_counters/local_ack_timeout_err", "hw_counters/packet_seq_err",
	    "hw_counters/roce_adp_retrans" } },
};
#define COUNTERS (sizeof counters / sizeof *counters)

struct port {
	const char *folder;
	char name[48];
	bool was_active; /* one that never was has no cable */
	struct rs_counter counters[COUNTERS];
};

struct rs_path rs_ports_folder(void)
{
	const char *sysfs = getenv("RINGSIDE_SYSFS");

	return rs_path_of("%s/class/infiniband", sysfs && *sysfs ? sysfs : "/sys");
}

static int64_t read_number(const struct port *port, const char *file)
{
	return rs_kernel_column(rs_path_of("%s/%s", port->folder, file).text, 0);
}

static void send_port(struct port *port, unsigned round)
{
	bool is_active = read_number(port, "state") == ACTIVE;
	int64_t gbps = is_active ? read_number(port, "rate") : -1;

	port->was_active |= is_active;
	if (!port->was_active)
		return;
	rs_helper_send(RS_METRIC_PORT_DOWN, port->name, !is_active);
	if (gbps >= 0)
		rs_helper_send(RS_METRIC_PORT_RATE, port->name, (uint64_t)gbps);
	for (size_t i = 0; i < COUNTERS && round % COUNTER_ROUNDS == 0; i++) {
		int64_t sum = 0;
		for (const char *const *file = counters[i].files; *file; file++) {
			int64_t count = read_number(port, *file);
			sum += count > 0 ? count : 0;
		}
		rs_helper_send(counters[i].metric, port->name,
			       rs_counter_rise(&port->counters[i], sum));
	}
}

void rs_ports_serve(void)
{
	struct rs_path folder = rs_ports_folder();
	struct port ports[MOST_PORTS] = { 0 };
	size_t count = 0;
	glob_t found;

	if (glob(rs_path_of("%s/*/ports/*", folder.text).text, 0, NULL, &found))
		return;
	for (; count < found.gl_pathc && count < MOST_PORTS; count++) {
		const char *path = found.gl_pathv[count], *card = path + strlen(folder.text) + 1;
		ports[count].folder = path;
		snprintf(ports[count].name, sizeof ports->name, "%.*s:%s", (int)strcspn(card, "/"),
			 card, strrchr(path, '/') + 1);
	}
	if (!count)
		return;
	for (unsigned round = 0;; round++, rs_helper_rest())
		for (struct port *port = ports; port < ports + count; port++)
			send_port(port, round);
}
