CREATE TABLE scheduled_tasks (
  id          BIGINT AUTO_INCREMENT PRIMARY KEY,
  task_name   VARCHAR(200) NOT NULL,
  task_type   VARCHAR(50),
  payload     JSON,
  run_at      TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
  executed    BOOLEAN NOT NULL DEFAULT false,
  executed_at TIMESTAMP NULL,
  created_at  TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
CREATE INDEX scheduled_tasks_due ON scheduled_tasks (executed, run_at, id);
