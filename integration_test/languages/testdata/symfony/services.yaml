framework:
  secret: s
  messenger:
    failure_transport: failed
    transports:
      orders: {dsn: 'dueq://orders', retry_strategy: {max_retries: 2, delay: 100}}
      failed: 'dueq://failed'
    routing:
      App\CloseOrder: orders

services:
  Dueq\Symfony\TransportFactory:
    tags: [messenger.transport_factory]
  App\Mailer:
    tags: [{name: messenger.message_handler, priority: 1}]
  App\Closer:
    tags: [messenger.message_handler]

  bus: {alias: messenger.default_bus, public: true}
  codec: {alias: messenger.default_serializer, public: true}
  pdo:
    class: PDO
    public: true
    arguments: ['mysql:host=127.0.0.1;port=%env(DB_PORT)%;dbname=%env(DB_NAME)%', dueq, '%env(DB_PASSWORD)%']
  outbox:
    class: Dueq\Symfony\TransportFactory
    public: true
    arguments: [!service {class: Dueq\Outbox, arguments: ['@pdo']}]
